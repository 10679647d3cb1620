// Joins the draws of one hop into one list of edges for each vertex.
#pragma once
#include "core/sampling/draws.h"
#include "core/sampling/sample.h"

namespace tfcurva {

// How one hop is drawn, and what its edges carry.
struct HopPlan {
  std::vector<DrawRule> draws;
  bool wants_weights, wants_shares, wants_totals, wants_relations, wants_edges;
  bool is_pooled;
  bool operator==(const HopPlan&) const = default;
};

struct JoinedHop {
  Sample::Hop hop;  // Without `neighbors`, which are rows.
  std::vector<Vertex> neighbors;
};

// `draws` has an entry for each of the plan's. Edges of mass 0 are left out.
JoinedHop JoinDraws(const HopPlan& plan, std::span<const Vertex> frontier, std::vector<Draws> draws);

}  // namespace tfcurva
