// Stochastic discrete Ricci flow (Topping and colleagues, 2022, Algorithm 1), on curvature that is kept up to date.
//
// An edit updates only the triangle counts. The edges whose squares it may have changed become stale, and wait in
// the queues under bounds that need no squares. Those are counted again only at the top of a queue.
#pragma once
#include <deque>

#include "core/curvature/edge_queue.h"
#include "core/curvature/surroundings.h"

namespace tfcurva {

struct FlowOptions {
  uint64_t loops;
  uint64_t batch;  // Loops that draw against the same graph, around edges that share no end.
  double tau;
  std::optional<double> removal_bound;
  uint64_t seed;
};

class Flow {
 public:
  Flow(SimpleGraph graph, Workers workers);
  Flow(const Flow&) = delete;

  const SimpleGraph& graph() const { return graph_; }
  double CurvatureOf(uint32_t edge);
  // For before every edge is asked for: one pass over the graph, unless few edges are stale.
  void RecountIfCheaper();

  uint32_t Add(Pair pair);
  void Remove(uint32_t edge);
  // Returns the number of loops that ran before one changed nothing.
  uint64_t Run(const FlowOptions& options);
  // Removes many edges, and leaves all curvature stale.
  void RemoveAll(std::span<const uint32_t> edges);

 private:
  double Formula(uint32_t edge, Cycles cycles) const;
  double LowerBound(uint32_t edge) const;
  double UpperBound(uint32_t edge) const;
  void Requeue(uint32_t edge);
  void MarkStale(uint32_t edge);
  // Call it while the edge is absent. Returns its number of triangles.
  uint32_t CountTriangles(Pair pair, int change);
  void MarkAround(Pair pair);
  bool HasCandidate(uint32_t edge) const;
  std::vector<uint32_t> TakeLowest(uint64_t count);
  // Spares the edges from `first_spared` on.
  bool RemoveHighest(double bound, uint32_t first_spared);

  SimpleGraph graph_;
  const Workers workers_;
  std::vector<Cycles> cycles_;
  std::vector<bool> stale_;
  bool all_stale_ = false;
  std::vector<bool> marked_;               // By vertex. All false between calls.
  std::deque<Surroundings> surroundings_;  // One for each thread.
  std::optional<EdgeQueue> lowest_, highest_;
};

}  // namespace tfcurva
