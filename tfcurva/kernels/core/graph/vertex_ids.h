// Between the int64 ids that users and ops see and positions in the store. Ids without gaps cost
// arithmetic alone; others are searched in their sorted column, so no map is ever held in memory.
#pragma once
#include "core/graph/graph.h"

namespace tfcurva {

// Throws an Error that names the first unknown id.
std::vector<Vertex> FindVertices(const Graph& graph, std::span<const int64_t> ids);

}  // namespace tfcurva
