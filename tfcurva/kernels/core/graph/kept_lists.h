// Copies of some vertices' lists of neighbours. Every epoch starts from the same seeds, whose lists are a sliver of
// the topology but lie all over it, so keeping them spares each window one pass. For one thread at a time.
#pragma once
#include "core/graph/edges.h"

namespace tfcurva {

class KeptLists {
 public:
  // What it takes to keep so many lists.
  static uint64_t BytesFor(const EdgeType& type, double num_lists);

  void MakeRoom(uint64_t bytes) { room_ += bytes; }
  // Reads and keeps those of these lists that it lacks, as far as there is room.
  void Keep(const EdgeType& type, std::vector<Edges> lists);
  // `Column::Follow` on the type's neighbours, which reads only what is not kept.
  void Follow(const EdgeType& type, std::span<RowList> picks, uint64_t bound) const;

 private:
  struct List {
    uint64_t first_edge;
    uint32_t degree;
    uint32_t start;  // In `neighbors`.
  };
  struct OfType {
    // The kept list that holds this edge, or null.
    const List* Find(uint64_t edge) const;

    std::vector<List> lists;  // By their first edges.
    std::vector<uint32_t> neighbors;
  };

  uint64_t room_ = 0;
  std::map<const EdgeType*, OfType> types_;
};

}  // namespace tfcurva
