// Gives the vertices that a batch meets their rows, in order of first appearance.
#pragma once
#include "core/graph/graph.h"

namespace tfcurva {

// Returns the row of each of `met` in `distinct`, to which it appends those that are new.
std::vector<int32_t> NumberRows(std::span<const Vertex> met, std::vector<Vertex>& distinct);

// The same where a vertex has a row for each time at which it is met. `times` goes with `distinct`.
std::vector<int32_t> NumberRows(std::span<const Vertex> met, std::span<const Time> met_at,
                                std::vector<Vertex>& distinct, std::vector<Time>& times);

}  // namespace tfcurva
