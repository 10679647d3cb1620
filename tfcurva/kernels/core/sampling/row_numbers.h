// Gives the vertices that a batch meets their rows, in order of first appearance.
#pragma once
#include "core/graph/graph.h"

namespace tfcurva {

// Returns the row of each of `met` in `distinct`, to which it appends those that are new.
std::vector<int32_t> NumberRows(std::span<const Vertex> met, std::vector<Vertex>& distinct);

// The same where a vertex has a row for each origin from which it is met: a seed's time, or a pair that is kept apart.
// `origins` goes with `distinct`.
std::vector<int32_t> NumberRows(std::span<const Vertex> met, std::span<const int64_t> met_from,
                                std::vector<Vertex>& distinct, std::vector<int64_t>& origins);

}  // namespace tfcurva
