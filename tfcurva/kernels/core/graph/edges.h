// Finds edges: those of a vertex, the one between two vertices, and the ends of a numbered one.
#pragma once
#include "core/graph/graph.h"

namespace tfcurva {

// One vertex's edges of one type, as rows of the type's columns.
struct Edges {
  uint64_t first = 0, degree = 0;
};

inline constexpr uint64_t kNoEdge = UINT64_MAX;

// The vertices that may have edges of this type, as (row of its offsets, index in `vertices`).
RowList SourceRows(const EdgeType& type, std::span<const Vertex> vertices);
[[noreturn]] void FailBadOffsets(const EdgeType& type, uint64_t row, uint64_t first, uint64_t end);

// Calls `take(list, slot, edges)` for each entry of lists that SourceRows made.
template <class Take>
void VisitEdges(const EdgeType& type, std::span<RowList> lists, Take take) {
  const auto visit = [&](size_t list, size_t i, const char* bytes) {
    const uint64_t first = Load<uint64_t>(bytes), end = Load<uint64_t>(bytes + 8);
    if (first > end || end > type.neighbors->rows()) FailBadOffsets(type, lists[list].row(i), first, end);
    take(list, lists[list].slot(i), Edges{first, end - first});
  };
  type.offsets->Visit(lists, visit, /*run=*/2);
}

std::vector<Edges> EdgesOf(const EdgeType& type, std::span<const Vertex> vertices);

// The row of each edge, or kNoEdge. Of parallel edges it is the last.
std::vector<uint64_t> FindEdges(const EdgeType& type, std::span<const Vertex> sources, std::span<const Vertex> targets);

std::vector<Vertex> SourcesOf(const Graph& graph, const EdgeType& type, std::span<const uint64_t> rows);
std::vector<Vertex> TargetsOf(const Graph& graph, const EdgeType& type, std::span<const uint64_t> rows);

}  // namespace tfcurva
