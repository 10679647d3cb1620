// Balanced Forman curvature (Topping and colleagues, 2022, Definition 1), from integer counts through one formula,
// so that a value is the same to the bit however it was reached.
//
// For an edge i-j, T are the common neighbours, and P and Q the other neighbours of i and of j. An edge between P
// and Q closes a square. c(k) is the number of those at k, S the number of vertices with any, and gamma the largest c.
#pragma once
#include "core/base/workers.h"
#include "core/curvature/simple_graph.h"

namespace tfcurva {

struct Cycles {
  uint32_t triangles = 0;
  uint32_t square_vertices = 0;  // S
  uint32_t most_squares = 0;     // gamma
};

inline double Curvature(uint32_t degree_i, uint32_t degree_j, Cycles cycles) {
  const double low = std::min(degree_i, degree_j), high = std::max(degree_i, degree_j), triangles = cycles.triangles;
  if (low <= 1) return 0;
  const double squares = cycles.square_vertices == 0 ? 0 : cycles.square_vertices / (cycles.most_squares * high);
  return 2 / low + 2 / high - 2 + 2 * triangles / high + triangles / low + squares;
}

// Every edge's counts, by number, in time proportional to the sum of the squared degrees.
std::vector<Cycles> CountAllCycles(const SimpleGraph& graph, const Workers& workers);

}  // namespace tfcurva
