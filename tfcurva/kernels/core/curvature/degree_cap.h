// Which edges must go so that no vertex has more than so many neighbours, and the graph stays undirected.
#pragma once
#include "core/curvature/simple_graph.h"

namespace tfcurva {

// Edges between two vertices within the cap stay. The rest stay while both ends have room, in this order: those from
// `first_added` on, then by the smaller end's degree, then by a hash.
std::vector<uint32_t> EdgesOverCap(const SimpleGraph& graph, uint32_t max_degree, uint32_t first_added, uint64_t seed);

}  // namespace tfcurva
