#include "core/sampling/join_draws.h"

#include <cmath>
#include <numeric>

namespace tfcurva {
namespace {

std::vector<uint8_t> RelationsOf(const DrawRule& rule, const Draws& draws) {
  std::vector<uint8_t> relations(draws.offsets.back());
  for (size_t type = 0; type < draws.by_type.size(); ++type) {
    const uint8_t relation = rule.edge_types[type]->number;
    for (size_t i = 0; i < draws.by_type[type].size(); ++i) relations[draws.by_type[type].slot(i)] = relation;
  }
  return relations;
}

void ScaleToSumOne(std::span<float> masses) {
  const double total = std::accumulate(masses.begin(), masses.end(), 0.0);
  for (float& mass : masses) mass /= total;
}

}  // namespace

JoinedHop JoinDraws(const HopPlan& plan, std::span<const Vertex> frontier, std::vector<Draws> draws) {
  std::vector<std::vector<Vertex>> neighbors;
  std::vector<std::vector<uint8_t>> relations;
  for (size_t draw = 0; draw < draws.size(); ++draw) {
    neighbors.push_back(draws[draw].Neighbors(frontier));
    if (plan.wants_relations) relations.push_back(RelationsOf(plan.draws[draw], draws[draw]));
  }

  JoinedHop joined;
  Sample::Hop& hop = joined.hop;
  if (draws.size() == 1 && !plan.draws[0].wants_masses) {  // There is nothing to join or to leave out.
    hop.offsets = std::move(draws[0].offsets);
    hop.weights = std::move(draws[0].weights);
    hop.edges = std::move(draws[0].edges);
    if (plan.wants_relations) hop.relations = std::move(relations[0]);
    joined.neighbors = std::move(neighbors[0]);
    return joined;
  }

  const auto keep = [&](size_t draw, int32_t slot, int32_t num_drawn) {
    joined.neighbors.push_back(neighbors[draw][slot]);
    if (plan.wants_weights) hop.weights.push_back(draws[draw].weights[slot]);
    if (plan.wants_shares) hop.shares.push_back(draws[draw].masses[slot]);
    if (plan.wants_totals) hop.totals.push_back(std::round(draws[draw].masses[slot] * num_drawn));
    if (plan.wants_relations) hop.relations.push_back(relations[draw][slot]);
    if (plan.wants_edges) hop.edges.push_back(draws[draw].edges[slot]);
  };
  hop.offsets.reserve(frontier.size() + 1);
  hop.offsets.push_back(0);
  for (size_t i = 0; i < frontier.size(); ++i) {
    for (size_t draw = 0; draw < draws.size(); ++draw) {
      const Draws& drawn = draws[draw];
      for (int32_t slot = drawn.offsets[i]; slot < drawn.offsets[i + 1]; ++slot) {
        if (drawn.masses.empty() || drawn.masses[slot] > 0) keep(draw, slot, drawn.offsets[i + 1] - drawn.offsets[i]);
      }
    }
    if (plan.wants_shares) ScaleToSumOne(std::span(hop.shares).subspan(hop.offsets.back()));
    CheckBatchLimit(joined.neighbors.size(), "draws");
    hop.offsets.push_back(joined.neighbors.size());
  }
  return joined;
}

}  // namespace tfcurva
