// The seeds of each batch of a VertexDataset, as a pure function of its key. Thread safe.
#pragma once
#include "core/graph/graph.h"
#include "core/sampling/source_order.h"

namespace tfcurva {

class VertexSource {
 public:
  // Throws on an unknown type or split, and on an endless source with nothing to draw.
  VertexSource(const Graph& graph, const Record& description);

  uint64_t count() const { return count_; }
  std::vector<int64_t> Ids(Key key) const;

 private:
  // The chosen vertices of one type. Positions count through all pools in turn.
  struct Pool {
    const VertexType* type;
    const Column* ids;  // Null where they run from the type's first id.
    uint64_t start, count;
  };

  const Graph& graph_;
  SourceOrder order_;
  std::vector<const VertexType*> types_;
  std::vector<Pool> pools_;
  uint64_t count_ = 0;
};

}  // namespace tfcurva
