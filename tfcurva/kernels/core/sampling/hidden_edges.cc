#include "core/sampling/hidden_edges.h"

#include <tuple>

#include "core/graph/search.h"

namespace tfcurva {
namespace {

// Within each list, the edges to its arc's target.
template <class Stored>
std::vector<Edges> EdgesTo(const Column& neighbors, std::span<const Edges> lists, std::span<const Arc> arcs) {
  std::vector<Search<Stored>> searches;
  searches.reserve(2 * arcs.size());
  for (size_t i = 0; i < arcs.size(); ++i) {
    const uint64_t first = lists[i].first, end = first + lists[i].degree;
    const Stored target = arcs[i].target;
    searches.push_back({first, target == 0 ? first : end, static_cast<Stored>(target - 1)});
    searches.push_back({first, end, target});
  }
  UpperBounds<Stored>(neighbors, searches);
  std::vector<Edges> found(arcs.size());
  for (size_t i = 0; i < arcs.size(); ++i) {
    const uint64_t first = searches[2 * i].low, end = searches[2 * i + 1].low;
    if (end > first) found[i] = {first, end - first};
  }
  return found;
}

// For each of `found`, the running weight of its list before it and through it.
std::vector<double> RunningWeights(const Column& cumulative, std::span<const Edges> lists,
                                   std::span<const Edges> found) {
  RowList rows;
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i].degree == 0) continue;
    if (found[i].first > lists[i].first) rows.Add(found[i].first - 1, 2 * i);
    rows.Add(found[i].first + found[i].degree - 1, 2 * i + 1);
  }
  std::vector<double> weights(2 * found.size());
  cumulative.Visit({&rows, 1},
                   [&](size_t, size_t i, const char* bytes) { weights[rows.slot(i)] = Load<double>(bytes); });
  return weights;
}

}  // namespace

void FindHiddenEdges(const Graph& graph, uint32_t relation, std::span<const Arc> arcs,
                     std::span<std::vector<HiddenEdges>* const> by_batch) {
  constexpr size_t kMostArcsAtOnce = kMaxSlots / 2;
  const EdgeType& type = graph.edge_types()[relation];
  const auto find = type.neighbors->dtype() == DType::kUInt32 ? EdgesTo<uint32_t> : EdgesTo<uint64_t>;
  for (size_t start = 0; start < arcs.size(); start += kMostArcsAtOnce) {
    const std::span<const Arc> part = arcs.subspan(start, std::min(kMostArcsAtOnce, arcs.size() - start));
    std::vector<Vertex> sources(part.size());
    std::ranges::transform(part, sources.begin(), &Arc::source);
    const std::vector<Edges> lists = EdgesOf(type, sources), found = find(*type.neighbors, lists, part);
    std::vector<double> weights(2 * part.size());
    if (type.cumulative_weights) weights = RunningWeights(*type.cumulative_weights, lists, found);
    for (size_t i = 0; i < part.size(); ++i) {
      if (found[i].degree == 0) continue;
      by_batch[part[i].batch]->push_back({part[i].row, relation, found[i], weights[2 * i], weights[2 * i + 1]});
    }
  }
}

void SortHiddenEdges(std::vector<HiddenEdges>& hidden) {
  const auto place = [](const HiddenEdges& one) { return std::tuple(one.row, one.relation, one.edges.first); };
  std::ranges::sort(hidden, {}, place);
  hidden.erase(std::ranges::unique(hidden, {}, place).begin(), hidden.end());
}

}  // namespace tfcurva
