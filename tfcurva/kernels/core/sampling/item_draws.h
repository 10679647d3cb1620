// Independent draws of vertices or edges from whole types, in proportion to weight, at O(log n) each.
// If all weigh 0 the draw is uniform. Each throws if the types are empty.
#pragma once
#include "core/graph/graph.h"

namespace tfcurva {

// Items by type: the indices among all that were drawn, and the rows within the type.
struct Picks {
  std::vector<uint64_t> slots, rows;
};

std::vector<Vertex> DrawVertices(std::span<const VertexType* const> types, uint64_t count, uint64_t random_state);
std::vector<Picks> DrawEdges(std::span<const EdgeType* const> types, uint64_t count, uint64_t random_state);

}  // namespace tfcurva
