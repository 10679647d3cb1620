// What each vertex of a frontier can draw from: its lists, cut at its time or around the edges that its batch hides.
#pragma once
#include "core/sampling/draws.h"

namespace tfcurva {

// One batch's lists. Entry `vertex * num_types + type`.
struct Candidates {
  std::vector<Edges> edges;
  std::vector<double> total_weights;  // Only for draws by weight.
  std::vector<Edges> timeless;        // Only where a window has cut them off from the rest of a list.
};

// A stretch of one list. The weights are 0 unless draws follow them.
struct Stretch {
  size_t type;  // Among the rule's.
  Edges edges;
  double weight_before, weight;
};

class VisibleEdges {
 public:
  VisibleEdges(const DrawRule& rule, const Frontier& frontier, const Candidates& candidates)
      : rule_(rule), hidden_(frontier.hidden), candidates_(candidates) {}

  // Moves on to a later vertex of the frontier.
  void MoveTo(size_t vertex) {
    while (!hidden_.empty() && hidden_.front().row < vertex) hidden_ = hidden_.subspan(1);
    stretches_.clear();
    degree_ = 0;
    weight_ = 0;
    for (size_t type = 0; type < rule_.edge_types.size(); ++type) AddList(vertex, type);
  }

  bool has_weights() const { return !candidates_.total_weights.empty(); }
  std::span<const Stretch> stretches() const { return stretches_; }
  uint64_t degree() const { return degree_; }
  double weight() const { return weight_; }

 private:
  void AddList(size_t vertex, size_t type) {
    const size_t entry = vertex * rule_.edge_types.size() + type;
    const Edges list = candidates_.edges[entry];
    if (!candidates_.timeless.empty()) Add(type, candidates_.timeless[entry], 0, 0);
    uint64_t next = list.first;
    double passed = 0;
    for (const HiddenEdges& gap : hidden_) {
      if (gap.row != vertex) break;
      if (gap.relation != rule_.edge_types[type]->number || gap.edges.first < next) continue;
      Add(type, {next, gap.edges.first - next}, passed, gap.weight_before);
      next = gap.edges.first + gap.edges.degree;
      passed = gap.weight_through;
    }
    Add(type, {next, list.first + list.degree - next}, passed, has_weights() ? candidates_.total_weights[entry] : 0);
  }

  void Add(size_t type, Edges edges, double weight_before, double weight_through) {
    if (edges.degree == 0) return;
    const double stored = rule_.edge_types[type]->weights ? weight_through - weight_before : edges.degree;
    const double weight = has_weights() && stored > 0 ? stored : 0;
    stretches_.push_back({type, edges, weight_before, weight});
    degree_ += edges.degree;
    weight_ += weight;
  }

  const DrawRule& rule_;
  std::span<const HiddenEdges> hidden_;
  const Candidates& candidates_;
  std::vector<Stretch> stretches_;
  uint64_t degree_ = 0;
  double weight_ = 0;
};

}  // namespace tfcurva
