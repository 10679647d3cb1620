// The edge with the lowest key, while keys change. Ties go to the smallest pair of vertices.
// It is a tournament, in which most changes stop a level or two above their leaf.
#pragma once
#include <algorithm>
#include <limits>

#include "core/curvature/simple_graph.h"

namespace tfcurva {

class EdgeQueue {
 public:
  static constexpr double kAbsent = std::numeric_limits<double>::infinity();

  template <class KeyOf>
  EdgeQueue(const SimpleGraph& graph, KeyOf key_of) : graph_(graph) {
    keys_.assign(RoomFor(graph.num_numbers()), kAbsent);
    for (uint32_t edge = 0; edge < graph.num_numbers(); ++edge) keys_[edge] = key_of(edge);
    PlayAll();
  }

  // kNoEdge if every key is kAbsent.
  uint32_t Top() const { return keys_[winners_[1]] == kAbsent ? SimpleGraph::kNoEdge : winners_[1]; }
  double key(uint32_t edge) const { return keys_[edge]; }

  void Set(uint32_t edge, double key) {
    if (edge >= keys_.size()) {
      keys_.resize(RoomFor(edge), kAbsent);
      PlayAll();
    }
    keys_[edge] = key;
    for (size_t node = (keys_.size() + edge) / 2; node > 0; node /= 2) {
      const uint32_t before = winners_[node];
      if (Play(node) == before && before != edge) break;
    }
  }

 private:
  static size_t RoomFor(size_t edges) { return edges + edges / 8 + 2; }

  uint32_t WinnerAt(size_t node) const { return node < keys_.size() ? winners_[node] : node - keys_.size(); }

  uint32_t Play(size_t node) {
    const uint32_t a = WinnerAt(2 * node), b = WinnerAt(2 * node + 1);
    const bool is_tie = keys_[a] == keys_[b] && keys_[a] != kAbsent;
    return winners_[node] = (is_tie ? graph_.ends(a).Packed() < graph_.ends(b).Packed() : keys_[a] < keys_[b]) ? a : b;
  }

  void PlayAll() {
    winners_.resize(keys_.size());
    for (size_t node = keys_.size() - 1; node > 0; --node) Play(node);
  }

  const SimpleGraph& graph_;
  std::vector<double> keys_;
  std::vector<uint32_t> winners_;
};

}  // namespace tfcurva
