// One draw of neighbours, for any number of batches at once. It reads the frontier's offsets,
// picks edges from the degrees alone, and then reads only the entries that it picked. All batches
// share each pass over a file, yet a draw depends only on its batch's state and its position.
#pragma once
#include "core/graph/kept_lists.h"
#include "core/sampling/hidden_edges.h"
#include "core/sampling/spec.h"

namespace tfcurva {

struct Frontier {
  std::span<const Vertex> vertices;
  uint64_t random_state;
  std::span<const HiddenEdges> hidden = {};  // Sorted. Their rows are places in `vertices`.
  std::span<const Time> times = {};          // By vertex. A draw from a timeline needs them.
};

struct DrawRule {
  std::vector<const EdgeType*> edge_types;  // A vertex draws from the union of these.
  uint64_t fanout;
  Rule rule;
  bool wants_weights = false, wants_masses = false, wants_edges = false;
  uint64_t window = 0;       // As in DrawSpec.
  bool is_even = false;      // As in HopSpec.
  bool is_forecast = false;  // As in TimeSpec.

  // Whether weights decide the draws. If not, they are uniform.
  bool FollowsWeights() const;
  bool operator==(const DrawRule&) const = default;
};

struct Draws {
  // The neighbour in each slot. With replacement, a vertex with no edge stands in for its own.
  std::vector<Vertex> Neighbors(std::span<const Vertex> frontier) const;

  std::vector<int32_t> offsets;  // Vertex i of the frontier owns the slots from offsets[i] to offsets[i + 1].
  std::vector<RowList> by_type;  // (neighbour, slot), for each edge type.
  // The rest are by slot, and empty unless wanted.
  std::vector<float> weights;   // A stand-in weighs 0.
  std::vector<float> masses;    // The weight of the edges that a slot stands for. One of mass 0 must be dropped.
  std::vector<uint64_t> edges;  // Rows of the type's columns.
};

// Bounds what the batches of a window draw in one hop, since their memory was planned from one of them.
class DrawAllowance {
 public:
  struct Exceeded {
    size_t largest_batch;
  };

  DrawAllowance(uint64_t most_slots, size_t num_batches) : left_(most_slots), spent_(num_batches) {}
  // Thread safe.
  void Spend(size_t batch, uint64_t slots);

 private:
  std::mutex mutex_;
  uint64_t left_;
  std::vector<uint64_t> spent_;
};

// With `kept_lists`, the frontiers' lists come from there, and are kept there if they fit.
std::vector<Draws> DrawNeighbors(const Graph& graph, std::span<const Frontier> frontiers, const DrawRule& rule,
                                 DrawAllowance* allowance = nullptr, KeptLists* kept_lists = nullptr);

}  // namespace tfcurva
