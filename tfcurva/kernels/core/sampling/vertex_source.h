// The seeds of each batch of a VertexDataset, as a pure function of its key. Thread safe.
#pragma once
#include "core/base/random.h"
#include "core/graph/graph.h"

namespace tfcurva {

class VertexSource {
 public:
  // Throws on an unknown type or split, and on an endless source with nothing to draw.
  VertexSource(std::shared_ptr<Graph> graph, const std::string& description);

  uint64_t count() const { return count_; }
  // Batch `key.batch()` of epoch `key.epoch()`. Without `repeat` the last is short, and later ones are empty.
  std::vector<int64_t> Ids(Key key) const;

 private:
  // The chosen vertices of one type.
  struct Pool {
    const VertexType* type;
    const Column* ids;  // Null where they run from the type's first id.
    uint64_t start, count;
    double total_weight;
  };
  // Positions count through all pools in turn.
  std::vector<uint64_t> ShuffledPositions(Key key) const;
  std::vector<uint64_t> WeightedPositions(Key key) const;

  std::shared_ptr<Graph> graph_;
  std::vector<Pool> pools_;
  uint64_t batch_size_, count_ = 0;
  bool repeat_, shuffle_, by_weight_;
};

}  // namespace tfcurva
