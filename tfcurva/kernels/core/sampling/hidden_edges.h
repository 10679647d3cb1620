// The edges that a batch must not see, because they are what it is to predict.
#pragma once
#include "core/graph/edges.h"

namespace tfcurva {

// One vertex's parallel edges to one neighbour. A list ascends, so they lie together.
struct HiddenEdges {
  uint32_t row;  // The vertex's, among those of its batch.
  uint32_t relation;
  Edges edges;
  double weight_before = 0, weight_through = 0;  // The list's running weight on either side, if it has weights.
};

// An edge that may exist, between two vertices of a batch.
struct Arc {
  uint32_t batch, row;
  Vertex source, target;
};

// Adds to each batch's list the edges that these arcs name in one relation. All batches share the passes.
void FindHiddenEdges(const Graph& graph, uint32_t relation, std::span<const Arc> arcs,
                     std::span<std::vector<HiddenEdges>* const> by_batch);

// Orders them by row, relation and place, and drops repeats.
void SortHiddenEdges(std::vector<HiddenEdges>& hidden);

}  // namespace tfcurva
