// All edges of some vertices.
#pragma once
#include "core/graph/graph.h"

namespace tfcurva {

struct Neighborhoods {
  std::vector<uint64_t> offsets;  // Vertex i owns the entries from offsets[i] to offsets[i + 1].
  std::vector<Vertex> neighbors;  // Type after type, in the order asked.
  std::vector<float> weights;
};

std::vector<uint64_t> Degrees(std::span<const EdgeType* const> types, std::span<const Vertex> vertices);
// Throws if there are more than kMaxSlots edges.
Neighborhoods ReadNeighborhoods(const Graph& graph, std::span<const EdgeType* const> types,
                                std::span<const Vertex> vertices);

// Calls `take(first, neighborhoods)` on the vertices from `first` on, a few at a time, which bounds the memory.
void ForEachNeighborhoods(const Graph& graph, std::span<const EdgeType* const> types, std::span<const Vertex> vertices,
                          const std::function<void(size_t, const Neighborhoods&)>& take);

}  // namespace tfcurva
