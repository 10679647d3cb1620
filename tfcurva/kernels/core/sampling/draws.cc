#include "core/sampling/draws.h"

#include <cmath>
#include <unordered_set>

#include "core/base/error.h"
#include "core/base/random.h"
#include "core/graph/edges.h"
#include "core/graph/search.h"

namespace tfcurva {
namespace {

// What one batch's frontier can draw from. Entry `vertex * num_types + type`.
struct Candidates {
  std::vector<Edges> edges;
  std::vector<double> total_weights;  // Only for draws by weight.
};

void ReadOffsets(std::span<const Frontier> frontiers, const DrawRule& rule, size_t type_index,
                 std::vector<Candidates>& candidates) {
  const EdgeType& type = *rule.edge_types[type_index];
  std::vector<RowList> lists;
  for (const Frontier& frontier : frontiers) lists.push_back(SourceRows(type, frontier.vertices));
  VisitEdges(type, lists, [&](size_t batch, uint32_t slot, Edges edges) {
    candidates[batch].edges[slot * rule.edge_types.size() + type_index] = edges;
  });
}

void ReadTotalWeights(const DrawRule& rule, size_t type_index, std::vector<Candidates>& candidates) {
  const Column* cumulative = rule.edge_types[type_index]->cumulative_weights;
  const size_t num_types = rule.edge_types.size();
  std::vector<RowList> lists(candidates.size());
  for (size_t batch = 0; batch < candidates.size(); ++batch) {
    auto& [edges, total_weights] = candidates[batch];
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

// Picks edges, as (position in the type's columns, slot). Draws by weight wait for one shared search.
class EdgePicker {
 public:
  EdgePicker(const DrawRule& rule, size_t num_batches)
      : rule_(rule),
        num_types_(rule.edge_types.size()),
        picked_(num_types_, std::vector<RowList>(num_batches)),
        searches_(num_types_),
        searchers_(num_types_) {}

  // Returns the offsets of the batch's slots.
  std::vector<int32_t> Pick(size_t batch, const Frontier& frontier, const Candidates& candidates) {
    const auto edges_of = [&](size_t i) { return std::span(candidates.edges).subspan(i * num_types_, num_types_); };
    std::vector<int32_t> offsets(frontier.vertices.size() + 1);
    uint64_t slots = 0;
    for (size_t i = 0; i < frontier.vertices.size(); ++i) {
      offsets[i + 1] = slots += rule_.replace ? rule_.fanout : std::min(rule_.fanout, Degree(edges_of(i)));
    }
    CheckBatchLimit(slots, "draws");
    if (num_types_ == 1) picked_[0][batch].Reserve(slots);

    for (size_t i = 0; i < frontier.vertices.size(); ++i) {
      RandomStream random(Derive(frontier.random_state, i));
      const auto edges = edges_of(i);
      if (candidates.total_weights.empty() ||
          !PickByWeight(batch, offsets[i], edges, &candidates.total_weights[i * num_types_], random)) {
        PickUniformly(batch, offsets[i], edges, random);
      }
    }
    return offsets;
  }

  // Every batch's picks of one type.
  std::vector<RowList> Finish(size_t type) {
    if (!searches_[type].empty()) UpperBounds<double>(*rule_.edge_types[type]->cumulative_weights, searches_[type]);
    for (size_t i = 0; i < searches_[type].size(); ++i) {
      picked_[type][searchers_[type][i].batch].Add(searches_[type][i].low, searchers_[type][i].slot);
    }
    searches_[type] = std::vector<Search<double>>();
    return std::move(picked_[type]);
  }

 private:
  struct Searcher {
    uint32_t batch, slot;
  };

  static uint64_t Degree(std::span<const Edges> edges) {
    uint64_t degree = 0;
    for (const Edges& of_type : edges) degree += of_type.degree;
    return degree;
  }

  void PickUniformly(size_t batch, uint32_t slot, std::span<const Edges> edges, RandomStream& random) {
    const uint64_t degree = Degree(edges);
    const auto pick = [&](uint64_t rank) {
      size_t type = 0;
      while (rank >= edges[type].degree) rank -= edges[type++].degree;
      picked_[type][batch].Add(edges[type].first + rank, slot++);
    };
    if (rule_.replace) {
      for (uint64_t draw = 0; degree > 0 && draw < rule_.fanout; ++draw) pick(random.Below(degree));
    } else if (degree <= rule_.fanout) {
      for (uint64_t rank = 0; rank < degree; ++rank) pick(rank);
    } else {
      ChooseDistinct(degree, rule_.fanout, random, pick);
    }
  }

  // Returns false, having drawn nothing, if every candidate weighs 0.
  bool PickByWeight(size_t batch, uint32_t slot, std::span<const Edges> edges, const double* totals,
                    RandomStream& random) {
    double total = 0;
    size_t last_type = 0;
    for (size_t type = 0; type < num_types_; ++type) {
      total += totals[type];
      if (totals[type] > 0) last_type = type;
    }
    if (total == 0) return false;
    for (uint64_t draw = 0; draw < rule_.fanout; ++draw, ++slot) {
      double target = random.Unit() * total;
      size_t type = 0;
      while (type < last_type && target >= totals[type]) target -= totals[type++];
      // Rounding must not carry the target to the end, where edges of weight 0 may lie.
      target = std::min(target, std::nextafter(totals[type], 0.0));
      const auto [first, degree] = edges[type];
      if (rule_.edge_types[type]->weights == nullptr) {
        picked_[type][batch].Add(first + static_cast<uint64_t>(target), slot);
      } else {
        searches_[type].push_back({first, first + degree - 1, target});
        searchers_[type].push_back({static_cast<uint32_t>(batch), slot});
      }
    }
    return true;
  }

  const DrawRule& rule_;
  const size_t num_types_;
  std::vector<std::vector<RowList>> picked_;  // By type, then batch.
  std::vector<std::vector<Search<double>>> searches_;
  std::vector<std::vector<Searcher>> searchers_;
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

}  // namespace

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

std::vector<Draws> DrawNeighbors(const Graph& graph, std::span<const Frontier> frontiers, const DrawRule& rule) {
  const size_t num_types = rule.edge_types.size();
  const bool by_weight =
      rule.replace && std::ranges::any_of(rule.edge_types, [](const EdgeType* type) { return type->weights; });
  std::vector<Candidates> candidates(frontiers.size());
  for (size_t batch = 0; batch < frontiers.size(); ++batch) {
    candidates[batch].edges.resize(frontiers[batch].vertices.size() * num_types);
  }
  for (size_t type = 0; type < num_types; ++type) {
    ReadOffsets(frontiers, rule, type, candidates);
    if (by_weight) ReadTotalWeights(rule, type, candidates);
  }

  std::vector<Draws> draws(frontiers.size());
  EdgePicker picker(rule, frontiers.size());
  for (size_t batch = 0; batch < frontiers.size(); ++batch) {
    draws[batch].offsets = picker.Pick(batch, frontiers[batch], candidates[batch]);
    if (rule.read_weights) draws[batch].weights.resize(draws[batch].offsets.back());
    candidates[batch] = {};
  }
  for (size_t type = 0; type < num_types; ++type) {
    std::vector<RowList> edges = picker.Finish(type);
    if (rule.read_weights) ReadWeights(*rule.edge_types[type], edges, draws);
    rule.edge_types[type]->neighbors->Follow(edges, graph.num_vertices());
    for (size_t batch = 0; batch < frontiers.size(); ++batch) draws[batch].by_type.push_back(std::move(edges[batch]));
  }
  return draws;
}

}  // namespace tfcurva
