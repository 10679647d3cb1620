#include "core/sampling/item_draws.h"

#include <cmath>

#include "core/base/error.h"
#include "core/base/random.h"
#include "core/graph/edges.h"
#include "core/graph/search.h"

namespace tfcurva {
namespace {

// One type's items, and the draws that fall on them.
struct Pool {
  Pool(const std::string& name, uint64_t count, const Column* running_weights)
      : name(name), count(count), weight(count), is_weighted(running_weights && count > 0) {
    if (!is_weighted) return;
    weight = running_weights->Gather<double>(std::vector{running_weights->rows() - 1})[0];
    if (!std::isfinite(weight) || weight < 0) running_weights->FailCorrupt(Concat("it holds the weight ", weight));
  }

  std::string name;
  uint64_t count;
  double weight;
  bool is_weighted;
  Picks picks;                  // With rows only if it is not weighted.
  std::vector<double> targets;  // Otherwise, each draw's place within `weight`.
};

void DealDraws(std::vector<Pool>& pools, const char* kind, uint64_t count, RandomStream& random) {
  CheckBatchLimit(count, "draws");
  const bool weightless = std::ranges::all_of(pools, [](const Pool& pool) { return pool.weight == 0; });
  double total = 0;
  size_t last = 0;
  std::string names;
  for (size_t i = 0; i < pools.size(); ++i) {
    if (weightless) pools[i] = Pool(pools[i].name, pools[i].count, nullptr);
    total += pools[i].weight;
    if (pools[i].weight > 0) last = i;
    names += Concat(i ? ", '" : "'", pools[i].name, "'");
  }
  if (total == 0 && count > 0) Fail(Fault::kArgument, "There is no ", kind, " of type ", names, " to draw.");
  for (uint64_t slot = 0; slot < count; ++slot) {
    double target = random.Unit() * total;
    size_t i = 0;
    while (i < last && target >= pools[i].weight) target -= pools[i++].weight;
    // Rounding must not carry the target to the end, where items of weight 0 may lie.
    target = std::min(target, std::nextafter(pools[i].weight, 0.0));
    pools[i].picks.slots.push_back(slot);
    pools[i].is_weighted ? pools[i].targets.push_back(target) : pools[i].picks.rows.push_back(target);
  }
}

// For each target, the first row from `first` on whose value lies above it, or else the last row.
std::vector<uint64_t> RowsAbove(const Column& column, uint64_t first, std::span<const double> targets) {
  std::vector<Search<double>> searches;
  for (const double target : targets) searches.push_back({first, column.rows() - 1, target});
  UpperBounds<double>(column, searches);
  std::vector<uint64_t> rows;
  for (const auto& search : searches) rows.push_back(search.low);
  return rows;
}

// The targets pick sources. A second draw then picks among a source's edges, where the sums are precise.
std::vector<uint64_t> WeightedEdges(const EdgeType& type, std::span<const double> targets, RandomStream& random) {
  std::vector<Vertex> sources = RowsAbove(*type.weight_offsets, std::min<uint64_t>(type.num_sources, 1), targets);
  for (Vertex& source : sources) source += type.first_source - 1;
  const std::vector<Edges> lists = EdgesOf(type, sources);
  std::vector<uint64_t> rows;
  for (const Edges& edges : lists) {
    if (edges.degree == 0) type.weight_offsets->FailCorrupt("it gives weight to a vertex with no edges");
    rows.push_back(edges.first + edges.degree - 1);
  }
  const std::vector<double> totals = type.cumulative_weights->Gather<double>(rows);
  std::vector<Search<double>> searches;
  for (size_t i = 0; i < lists.size(); ++i) searches.push_back({lists[i].first, rows[i], random.Unit() * totals[i]});
  UpperBounds<double>(*type.cumulative_weights, searches);
  std::ranges::transform(searches, rows.begin(), &Search<double>::low);
  return rows;
}

}  // namespace

std::vector<Vertex> DrawVertices(std::span<const VertexType* const> types, uint64_t count, uint64_t random_state) {
  std::vector<Pool> pools;
  for (const VertexType* type : types) pools.emplace_back(type->name, type->count, type->cumulative_weights);
  RandomStream random(random_state);
  DealDraws(pools, "vertex", count, random);
  std::vector<Vertex> vertices(count);
  for (size_t i = 0; i < types.size(); ++i) {
    auto& [slots, rows] = pools[i].picks;
    if (pools[i].is_weighted) rows = RowsAbove(*types[i]->cumulative_weights, 0, pools[i].targets);
    for (size_t j = 0; j < slots.size(); ++j) vertices[slots[j]] = types[i]->first + rows[j];
  }
  return vertices;
}

std::vector<Picks> DrawEdges(std::span<const EdgeType* const> types, uint64_t count, uint64_t random_state) {
  std::vector<Pool> pools;
  for (const EdgeType* type : types) pools.emplace_back(type->name, type->neighbors->rows(), type->weight_offsets);
  RandomStream random(random_state);
  DealDraws(pools, "edge", count, random);
  std::vector<Picks> picks;
  for (size_t i = 0; i < types.size(); ++i) {
    if (pools[i].is_weighted) pools[i].picks.rows = WeightedEdges(*types[i], pools[i].targets, random);
    picks.push_back(std::move(pools[i].picks));
  }
  return picks;
}

}  // namespace tfcurva
