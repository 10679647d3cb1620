#include "core/sampling/draws.h"

#include <cfloat>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "core/base/error.h"
#include "core/base/random.h"
#include "core/graph/edges.h"
#include "core/graph/search.h"
#include "core/sampling/past.h"

namespace tfcurva {
namespace {

// Marks an edge that stands for itself alone, until its weight has been read.
constexpr float kMassOfOwnWeight = -1;

void ReadOffsets(std::span<const Frontier> frontiers, const DrawRule& rule, size_t type_index,
                 std::vector<Candidates>& candidates) {
  const EdgeType& type = *rule.edge_types[type_index];
  std::vector<RowList> lists(frontiers.size());
  Stage::workers().Run(lists.size(), [&](size_t batch) { lists[batch] = SourceRows(type, frontiers[batch].vertices); });
  VisitEdges(type, lists, [&](size_t batch, uint32_t slot, Edges edges) {
    candidates[batch].edges[slot * rule.edge_types.size() + type_index] = edges;
  });
}

std::vector<Edges> ListsOfType(const std::vector<Candidates>& candidates, size_t type_index, size_t num_types) {
  std::vector<Edges> lists;
  for (const Candidates& of_batch : candidates) {
    for (size_t at = type_index; at < of_batch.edges.size(); at += num_types) lists.push_back(of_batch.edges[at]);
  }
  return lists;
}

void ReadTotalWeights(const DrawRule& rule, size_t type_index, std::vector<Candidates>& candidates) {
  const Column* cumulative = rule.edge_types[type_index]->cumulative_weights;
  const size_t num_types = rule.edge_types.size();
  std::vector<RowList> lists(candidates.size());
  for (size_t batch = 0; batch < candidates.size(); ++batch) {
    const std::vector<Edges>& edges = candidates[batch].edges;
    std::vector<double>& total_weights = candidates[batch].total_weights;
    total_weights.resize(edges.size());
    for (size_t slot = 0, at = type_index; at < edges.size(); ++slot, at += num_types) {
      total_weights[at] = edges[at].degree;
      if (cumulative && edges[at].degree > 0) lists[batch].Add(edges[at].first + edges[at].degree - 1, slot);
    }
  }
  if (cumulative == nullptr) return;
  cumulative->Visit(lists, [&](size_t batch, size_t i, const char* bytes) {
    const double total = Load<double>(bytes);
    if (!std::isfinite(total) || total < 0) cumulative->FailCorrupt(Concat("it holds the weight ", total));
    candidates[batch].total_weights[lists[batch].slot(i) * num_types + type_index] = total;
  });
}

// Floyd's algorithm: `count` distinct numbers below `bound`, each subset as likely as any other.
template <class Emit>
void ChooseDistinct(uint64_t bound, uint64_t count, RandomStream& random, Emit emit) {
  constexpr uint64_t kFewestToHash = 128;
  if (count >= kFewestToHash) {
    std::unordered_set<uint64_t> chosen(count);
    for (uint64_t top = bound - count; top < bound; ++top) {
      const uint64_t pick = random.Below(top + 1);
      emit(*chosen.insert(chosen.contains(pick) ? top : pick).first);
    }
    return;
  }
  uint64_t chosen[kFewestToHash], *end = chosen;
  for (uint64_t top = bound - count; top < bound; ++top) {
    const uint64_t pick = random.Below(top + 1);
    *end = std::find(chosen, end, pick) == end ? pick : top;
    emit(*end++);
  }
}

// The middles of `count` equal parts of the numbers below `bound`.
template <class Emit>
void ChooseEvenly(uint64_t bound, uint64_t count, Emit emit) {
  for (uint64_t part = 0; part < count; ++part)
    emit(static_cast<unsigned __int128>(2 * part + 1) * bound / (2 * count));
}

// Picks edges, as (position in the type's columns, slot). Draws by weight wait for one shared search.
// Several batches may be picked for at once.
class EdgePicker {
 public:
  EdgePicker(const DrawRule& rule, size_t num_batches, DrawAllowance* allowance)
      : rule_(rule),
        allowance_(allowance),
        num_types_(rule.edge_types.size()),
        picked_(num_types_, std::vector<RowList>(num_batches)),
        searches_(num_types_, std::vector<Searches>(num_batches)) {}

  // Sets the batch's offsets, and its masses if they are wanted.
  void Pick(size_t batch, const Frontier& frontier, const Candidates& candidates, Draws& draws) {
    std::vector<int32_t>& offsets = draws.offsets;
    offsets.resize(frontier.vertices.size() + 1);
    uint64_t slots = 0;
    VisibleEdges counted(rule_, frontier, candidates);
    for (size_t i = 0; i < frontier.vertices.size(); ++i) {
      counted.MoveTo(i);
      slots += CountSlots(counted);
      offsets[i + 1] = slots;
    }
    CheckBatchLimit(slots, "draws");
    if (allowance_) allowance_->Spend(batch, slots);
    if (num_types_ == 1) picked_[0][batch].Reserve(slots);
    if (rule_.wants_masses) draws.masses.resize(slots);

    VisibleEdges visible(rule_, frontier, candidates);
    for (size_t i = 0; i < frontier.vertices.size(); ++i) {
      if (offsets[i] == offsets[i + 1]) continue;
      visible.MoveTo(i);
      RandomStream random(Derive(frontier.random_state, i));
      const double mass = PickFor(batch, offsets[i], visible, random);
      if (!rule_.wants_masses) continue;
      std::fill(draws.masses.begin() + offsets[i], draws.masses.begin() + offsets[i + 1], mass);
    }
  }

  // Every batch's picks of one type.
  std::vector<RowList> Finish(size_t type) {
    size_t count = 0;
    for (const Searches& of_batch : searches_[type]) count += of_batch.ranges.size();
    std::vector<Search<double>> all;
    all.reserve(count);
    for (Searches& of_batch : searches_[type])
      std::ranges::copy(std::exchange(of_batch.ranges, {}), back_inserter(all));
    if (count > 0) UpperBounds<double>(*rule_.edge_types[type]->cumulative_weights, all);
    auto found = all.begin();
    for (size_t batch = 0; batch < picked_[type].size(); ++batch) {
      for (const uint32_t slot : searches_[type][batch].slots) picked_[type][batch].Add((found++)->low, slot);
    }
    searches_[type].clear();
    return std::move(picked_[type]);
  }

 private:
  struct Searches {
    std::vector<Search<double>> ranges;
    std::vector<uint32_t> slots;
  };

  uint64_t CountSlots(const VisibleEdges& visible) const {
    if (rule_.rule == Rule::kWithReplacement) return rule_.fanout;
    if (visible.has_weights() && visible.weight() == 0) return 0;
    return std::min(rule_.fanout, visible.degree());
  }

  // Picks one vertex's edges, and returns the mass of each.
  double PickFor(size_t batch, uint32_t slot, const VisibleEdges& visible, RandomStream& random) {
    const bool takes_all = rule_.rule != Rule::kWithReplacement && visible.degree() <= rule_.fanout;
    if (!takes_all && visible.weight() > 0) {
      PickByWeight(batch, slot, visible, random);
      return std::clamp<double>(visible.weight() / rule_.fanout, FLT_TRUE_MIN, FLT_MAX);
    }
    PickByRank(batch, slot, visible, random);
    if (!takes_all) return static_cast<double>(visible.degree()) / rule_.fanout;
    return visible.has_weights() ? kMassOfOwnWeight : 1;
  }

  void PickByRank(size_t batch, uint32_t slot, const VisibleEdges& visible, RandomStream& random) {
    const uint64_t degree = visible.degree();
    const auto pick = [&](uint64_t rank) {
      const Stretch* stretch = visible.stretches().data();
      while (rank >= stretch->edges.degree) rank -= stretch++->edges.degree;
      picked_[stretch->type][batch].Add(stretch->edges.first + rank, slot++);
    };
    if (rule_.rule == Rule::kWithReplacement) {
      for (uint64_t draw = 0; degree > 0 && draw < rule_.fanout; ++draw) pick(random.Below(degree));
    } else if (degree <= rule_.fanout) {
      for (uint64_t rank = 0; rank < degree; ++rank) pick(rank);
    } else if (rule_.rule == Rule::kLatest && rule_.edge_types[0]->has_dated) {
      for (uint64_t rank = degree - rule_.fanout; rank < degree; ++rank) pick(rank);
    } else if (rule_.is_even) {
      ChooseEvenly(degree, rule_.fanout, pick);
    } else {
      ChooseDistinct(degree, rule_.fanout, random, pick);
    }
  }

  // Some candidate must weigh more than 0.
  void PickByWeight(size_t batch, uint32_t slot, const VisibleEdges& visible, RandomStream& random) {
    const Stretch* last = &visible.stretches().back();
    while (last->weight == 0) --last;
    for (uint64_t draw = 0; draw < rule_.fanout; ++draw, ++slot) {
      double target =
          rule_.is_even ? (2 * draw + 1) * visible.weight() / (2 * rule_.fanout) : random.Unit() * visible.weight();
      const Stretch* stretch = visible.stretches().data();
      while (stretch < last && target >= stretch->weight) target -= stretch++->weight;
      // Rounding must not carry the target to the end, where edges of weight 0 may lie.
      target = std::min(target, std::nextafter(stretch->weight, 0.0));
      const auto [first, degree] = stretch->edges;
      if (rule_.edge_types[stretch->type]->weights == nullptr) {
        picked_[stretch->type][batch].Add(first + static_cast<uint64_t>(target), slot);
      } else {
        Searches& searches = searches_[stretch->type][batch];
        searches.ranges.push_back({first, first + degree - 1, stretch->weight_before + target});
        searches.slots.push_back(slot);
      }
    }
  }

  const DrawRule& rule_;
  DrawAllowance* const allowance_;
  const size_t num_types_;
  std::vector<std::vector<RowList>> picked_;  // By type, then batch.
  std::vector<std::vector<Searches>> searches_;
};

void ReadWeights(const EdgeType& type, std::vector<RowList>& edges, std::vector<Draws>& draws) {
  if (type.weights) {
    type.weights->Visit(edges, [&](size_t batch, size_t i, const char* bytes) {
      draws[batch].weights[edges[batch].slot(i)] = Load<float>(bytes);
    });
    return;
  }
  for (size_t batch = 0; batch < edges.size(); ++batch) {
    for (size_t i = 0; i < edges[batch].size(); ++i) draws[batch].weights[edges[batch].slot(i)] = 1;
  }
}

void KeepEdgeRows(const std::vector<RowList>& edges, std::vector<Draws>& draws) {
  for (size_t batch = 0; batch < edges.size(); ++batch) {
    draws[batch].edges.resize(draws[batch].offsets.back());
    for (size_t i = 0; i < edges[batch].size(); ++i) draws[batch].edges[edges[batch].slot(i)] = edges[batch].row(i);
  }
}

void SettleMasses(Draws& draws) {
  for (size_t slot = 0; slot < draws.masses.size(); ++slot) {
    if (draws.masses[slot] == kMassOfOwnWeight) draws.masses[slot] = draws.weights[slot];
  }
}

}  // namespace

bool DrawRule::FollowsWeights() const {
  return rule != Rule::kUniform && std::ranges::any_of(edge_types, [](const EdgeType* type) { return type->weights; });
}

void DrawAllowance::Spend(size_t batch, uint64_t slots) {
  std::lock_guard lock(mutex_);
  spent_[batch] += slots;
  if (slots > left_) throw Exceeded{static_cast<size_t>(std::ranges::max_element(spent_) - spent_.begin())};
  left_ -= slots;
}

std::vector<Vertex> Draws::Neighbors(std::span<const Vertex> frontier) const {
  std::vector<Vertex> neighbors(offsets.back());
  size_t drawn = 0;
  for (const RowList& list : by_type) drawn += list.size();
  for (size_t i = 0; drawn < neighbors.size() && i < frontier.size(); ++i) {
    std::fill(neighbors.begin() + offsets[i], neighbors.begin() + offsets[i + 1], frontier[i]);
  }
  for (const RowList& list : by_type) {
    for (size_t i = 0; i < list.size(); ++i) neighbors[list.slot(i)] = list.row(i);
  }
  return neighbors;
}

std::vector<Draws> DrawNeighbors(const Graph& graph, std::span<const Frontier> frontiers, const DrawRule& rule,
                                 DrawAllowance* allowance, KeptLists* kept_lists) {
  const size_t num_types = rule.edge_types.size();
  const bool by_weight = rule.FollowsWeights();
  const bool reads_weights = rule.wants_weights || (rule.wants_masses && by_weight);
  std::vector<Candidates> candidates(frontiers.size());
  for (size_t batch = 0; batch < frontiers.size(); ++batch) {
    candidates[batch].edges.resize(frontiers[batch].vertices.size() * num_types);
  }
  for (size_t type = 0; type < num_types; ++type) {
    ReadOffsets(frontiers, rule, type, candidates);
    if (by_weight) ReadTotalWeights(rule, type, candidates);
    if (kept_lists) kept_lists->Keep(*rule.edge_types[type], ListsOfType(candidates, type, num_types));
    if (rule.edge_types[type]->times) CutAtTimes(frontiers, rule, type, candidates);
  }

  std::vector<Draws> draws(frontiers.size());
  EdgePicker picker(rule, frontiers.size(), allowance);
  Stage::workers().Run(frontiers.size(), [&](size_t batch) {
    picker.Pick(batch, frontiers[batch], candidates[batch], draws[batch]);
    if (reads_weights) draws[batch].weights.resize(draws[batch].offsets.back());
    candidates[batch] = {};
  });
  for (size_t type = 0; type < num_types; ++type) {
    std::vector<RowList> edges = picker.Finish(type);
    if (reads_weights) ReadWeights(*rule.edge_types[type], edges, draws);
    if (rule.wants_edges) KeepEdgeRows(edges, draws);
    if (kept_lists) {
      kept_lists->Follow(*rule.edge_types[type], edges, graph.num_vertices());
    } else {
      rule.edge_types[type]->neighbors->Follow(edges, graph.num_vertices());
    }
    for (size_t batch = 0; batch < frontiers.size(); ++batch) draws[batch].by_type.push_back(std::move(edges[batch]));
  }
  for (Draws& of_batch : draws) SettleMasses(of_batch);
  return draws;
}

}  // namespace tfcurva
