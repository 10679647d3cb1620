#include "core/queries/neighborhoods.h"

#include <numeric>

#include "core/graph/edges.h"

namespace tfcurva {

std::vector<uint64_t> Degrees(std::span<const EdgeType* const> types, std::span<const Vertex> vertices) {
  std::vector<uint64_t> degrees(vertices.size());
  for (const EdgeType* type : types) {
    RowList rows = SourceRows(*type, vertices);
    VisitEdges(*type, {&rows, 1}, [&](size_t, uint32_t slot, Edges edges) { degrees[slot] += edges.degree; });
  }
  return degrees;
}

Neighborhoods ReadNeighborhoods(const Graph& graph, std::span<const EdgeType* const> types,
                                std::span<const Vertex> vertices) {
  Neighborhoods all{std::vector<uint64_t>(vertices.size() + 1), {}, {}};
  std::vector<std::vector<Edges>> lists;
  for (const EdgeType* type : types) {
    lists.push_back(EdgesOf(*type, vertices));
    for (size_t i = 0; i < vertices.size(); ++i) all.offsets[i + 1] += lists.back()[i].degree;
  }
  std::partial_sum(all.offsets.begin(), all.offsets.end(), all.offsets.begin());
  CheckBatchLimit(all.offsets.back(), "neighbours");
  all.neighbors.resize(all.offsets.back());
  all.weights.assign(all.offsets.back(), 1);

  std::vector<uint64_t> next_slot = all.offsets;
  for (size_t type = 0; type < types.size(); ++type) {
    RowList rows;
    for (size_t i = 0; i < vertices.size(); ++i) {
      for (uint64_t rank = 0; rank < lists[type][i].degree; ++rank)
        rows.Add(lists[type][i].first + rank, next_slot[i]++);
    }
    if (const Column* weights = types[type]->weights) {
      weights->Visit({&rows, 1},
                     [&](size_t, size_t i, const char* at) { all.weights[rows.slot(i)] = Load<float>(at); });
    }
    types[type]->neighbors->Follow({&rows, 1}, graph.num_vertices());
    for (size_t i = 0; i < rows.size(); ++i) all.neighbors[rows.slot(i)] = rows.row(i);
  }
  return all;
}

void ForEachNeighborhoods(const Graph& graph, std::span<const EdgeType* const> types, std::span<const Vertex> vertices,
                          const std::function<void(size_t, const Neighborhoods&)>& take) {
  constexpr uint64_t kEdgesAtOnce = 1 << 18;
  const std::vector<uint64_t> degrees = Degrees(types, vertices);
  for (size_t first = 0, end = 0; first < vertices.size(); first = end) {
    for (uint64_t edges = degrees[end++]; end < vertices.size() && (edges += degrees[end]) <= kEdgesAtOnce;) ++end;
    take(first, ReadNeighborhoods(graph, types, vertices.subspan(first, end - first)));
  }
}

}  // namespace tfcurva
