// The triangles and squares of one edge at a time, and SDRF's draw of an edge to add around it. For one thread.
#pragma once
#include <array>
#include <optional>

#include "core/base/random.h"
#include "core/curvature/forman.h"

namespace tfcurva {

class Surroundings {
 public:
  explicit Surroundings(const SimpleGraph& graph) : graph_(graph), places_(graph.num_vertices()) {}

  Cycles Inspect(uint32_t edge);

  // Draws an absent edge between the two ends' neighbourhoods, with a probability in proportion to exp(tau * gain),
  // where the gain is what it would add to the curvature of `edge`. The candidates are never listed.
  std::optional<Pair> Draw(uint32_t edge, double tau, RandomStream& random);

 private:
  struct Side {
    uint32_t end;
    std::vector<uint32_t> own;      // P or Q.
    std::vector<uint32_t> squares;  // c, for each of those.
    uint32_t most = 0;
  };
  // The absent edges between two sets of vertices, which all have one gain.
  struct Group {
    std::span<const uint32_t> from, to;
    double absent, gain;
  };

  void AddTriangleGroups(size_t side, std::vector<Group>& groups) const;
  void AddNeutralGroups(std::vector<Group>& groups);
  // `sorted` receives each side's vertices by c.
  void AddSquareGroups(std::vector<uint32_t> (&sorted)[2], std::vector<Group>& groups) const;
  double Gain(size_t side, uint32_t more_degree, Cycles cycles) const;

  const SimpleGraph& graph_;
  std::vector<uint32_t> places_;  // All zeros between calls.
  Side sides_[2];
  std::vector<uint32_t> common_;
  std::vector<std::array<uint32_t, 2>> squares_;  // The edges between the sides, as places in `own`.
  Cycles cycles_;
};

}  // namespace tfcurva
