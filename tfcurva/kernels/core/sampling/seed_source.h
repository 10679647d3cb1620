// The seeds of each batch of a VertexDataset or a PairDataset, as a pure function of its key. Thread safe.
#pragma once
#include "core/graph/graph.h"
#include "core/sampling/source_order.h"

namespace tfcurva {

class SeedSource {
 public:
  // Throws on an unknown type or split, and on an endless source with nothing to draw.
  SeedSource(const Graph& graph, const Record& description);

  uint64_t count() const { return count_; }
  std::vector<int64_t> Ids(Key key) const;

 private:
  // The chosen vertices of one type, or a run of pairs. Positions count through all pools in turn.
  struct Pool {
    int64_t first_id;
    const Column* ids;  // Null where they run from `first_id`.
    uint64_t start, count;
  };

  const Graph& graph_;
  SourceOrder order_;
  std::vector<const VertexType*> types_;
  std::vector<Pool> pools_;
  uint64_t count_ = 0;
};

}  // namespace tfcurva
