#include "core/curvature/simple_graph.h"

#include <algorithm>

#include "core/base/error.h"

namespace tfcurva {
namespace {

constexpr uint64_t kMaxEdges = uint64_t{1} << 30;

void CheckEdgeLimit(uint64_t count) {
  if (count > kMaxEdges) Fail(Fault::kArgument, "Curvature takes at most ", kMaxEdges, " undirected edges.");
}

}  // namespace

SimpleGraph::SimpleGraph(uint32_t num_vertices, std::span<const uint64_t> pairs)
    : lists_(num_vertices), present_(pairs.size(), true) {
  CheckEdgeLimit(pairs.size());
  std::vector<uint32_t> counts(num_vertices);
  ends_.reserve(pairs.size() + pairs.size() / 8);
  for (size_t i = 0; i < pairs.size(); ++i) {
    const auto [low, high] = ends_.emplace_back(pairs[i] >> 32, pairs[i] & UINT32_MAX);
    if (low >= high || high >= num_vertices || (i > 0 && pairs[i] <= pairs[i - 1])) {
      Fail(Fault::kArgument, "Pair ", i, " is out of order or out of range.");
    }
    ++counts[low];
    ++counts[high];
  }
  for (uint32_t vertex = 0; vertex < num_vertices; ++vertex) lists_[vertex].resize(2 * size_t{counts[vertex]});
  for (uint32_t edge = ends_.size(); edge-- > 0;) {
    const auto [low, high] = ends_[edge];
    for (const auto& [vertex, other] : {std::pair(low, high), std::pair(high, low)}) {
      const uint32_t place = --counts[vertex];
      lists_[vertex][place] = other;
      lists_[vertex][degree(vertex) + place] = edge;
    }
  }
}

uint32_t SimpleGraph::Find(uint32_t a, uint32_t b) const {
  if (degree(b) < degree(a)) std::swap(a, b);
  const size_t place = std::ranges::lower_bound(neighbors(a), b) - neighbors(a).begin();
  return place < degree(a) && neighbors(a)[place] == b ? edges(a)[place] : kNoEdge;
}

uint32_t SimpleGraph::Add(Pair pair) {
  const uint32_t edge = ends_.size();
  CheckEdgeLimit(edge + 1);
  ends_.push_back(pair);
  present_.push_back(true);
  for (const auto& [vertex, other] : {std::pair(pair.low, pair.high), std::pair(pair.high, pair.low)}) {
    std::vector<uint32_t>& list = lists_[vertex];
    const size_t place = std::ranges::lower_bound(neighbors(vertex), other) - neighbors(vertex).begin();
    list.insert(list.begin() + degree(vertex) + place, edge);
    list.insert(list.begin() + place, other);
  }
  return edge;
}

void SimpleGraph::Remove(uint32_t edge) {
  present_[edge] = false;
  for (const uint32_t vertex : {ends_[edge].low, ends_[edge].high}) {
    std::vector<uint32_t>& list = lists_[vertex];
    const size_t place = std::ranges::find(edges(vertex), edge) - edges(vertex).begin();
    list.erase(list.begin() + degree(vertex) + place);
    list.erase(list.begin() + place);
  }
}

void SimpleGraph::RemoveAll(std::span<const uint32_t> removed) {
  for (const uint32_t edge : removed) present_[edge] = false;
  for (uint32_t vertex = 0; vertex < num_vertices(); ++vertex) {
    std::vector<uint32_t> list;
    for (const auto values : {neighbors(vertex), edges(vertex)}) {
      for (size_t place = 0; place < values.size(); ++place) {
        if (present_[edges(vertex)[place]]) list.push_back(values[place]);
      }
    }
    lists_[vertex].assign(list.begin(), list.end());
  }
}

}  // namespace tfcurva
