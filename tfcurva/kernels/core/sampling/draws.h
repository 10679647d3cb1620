// One hop of neighbour sampling, for any number of batches at once. It reads the frontier's offsets,
// picks edges from the degrees alone, and then reads only the entries that it picked. All batches
// share each pass over a file, yet a draw depends only on its batch's state and its position.
#pragma once
#include "core/graph/graph.h"

namespace tfcurva {

struct Frontier {
  std::span<const Vertex> vertices;
  uint64_t random_state;
};

struct DrawRule {
  std::vector<const EdgeType*> edge_types;  // A vertex draws from the union of these.
  uint64_t fanout;
  // True: exactly `fanout` independent draws by weight. False: up to `fanout` distinct edges, uniformly.
  bool replace;
  bool read_weights;
};

struct Draws {
  // The neighbour in each slot. With replacement, a vertex with no edge stands in for its own.
  std::vector<Vertex> Neighbors(std::span<const Vertex> frontier) const;

  std::vector<int32_t> offsets;  // Vertex i of the frontier owns the slots from offsets[i] to offsets[i + 1].
  std::vector<RowList> by_type;  // (neighbour, slot), for each edge type.
  std::vector<float> weights;    // By slot, if asked for. A stand-in weighs 0.
};

std::vector<Draws> DrawNeighbors(const Graph& graph, std::span<const Frontier> frontiers, const DrawRule& rule);

}  // namespace tfcurva
