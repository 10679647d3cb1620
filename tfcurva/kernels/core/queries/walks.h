// node2vec's walks (Grover and Leskovec, 2016). Many walkers take each step together, so that their reads overlap.
#pragma once
#include "core/base/workers.h"
#include "core/graph/graph.h"

namespace tfcurva {

struct WalkRule {
  std::vector<std::vector<const EdgeType*>> metapath;  // The edge types of each step.
  double p, q;
};

// Fills a row of `metapath.size() + 1` ids for each start. A walker with no edge to take stays where it is.
void Walk(const Graph& graph, const WalkRule& rule, std::span<const Vertex> starts, uint64_t random_state,
          const Workers& workers, int64_t* out);

}  // namespace tfcurva
