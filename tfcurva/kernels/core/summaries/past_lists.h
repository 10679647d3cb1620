// The edges that some vertices had before a time, with a bound on how many of each are read.
#pragma once
#include "core/graph/edges.h"

namespace tfcurva {

struct PastEdge {
  Vertex neighbor;
  Time time;  // kNoTime in a relation without times.
};

class PastLists {
 public:
  // Of a longer list than `most`, a timeline gives the latest edges, and another relation evenly spaced runs.
  PastLists(const EdgeType& type, std::span<const Edges> lists, uint64_t most, uint64_t num_vertices);

  std::span<const PastEdge> operator[](size_t list) const {
    return {edges_.get() + offsets_[list], edges_.get() + offsets_[list + 1]};
  }

 private:
  std::vector<uint64_t> offsets_;
  std::unique_ptr<PastEdge[]> edges_;
};

// Cuts lists of a timeline short, to the edges that came more than `margin` before `time`.
std::vector<Edges> CutBefore(const EdgeType& type, std::vector<Edges> lists, Time time, uint64_t margin = 0);

inline std::vector<Edges> EdgesBefore(const EdgeType& type, std::span<const Vertex> vertices, Time time) {
  return CutBefore(type, EdgesOf(type, vertices), time);
}

}  // namespace tfcurva
