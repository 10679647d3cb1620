// k-hop sampling in each layout, for one batch or a window of them. Thread safe.
#pragma once
#include "core/sampling/join_draws.h"
#include "core/sampling/pair_seeds.h"

namespace tfcurva {

class Sampler {
 public:
  // Throws if the spec names an unknown relation.
  Sampler(const Graph& graph, const BatchSpec& spec);

  const std::vector<HopPlan>& hops() const { return hops_; }

  // Whether the degrees that the spec reads take a pass over every row of a sample.
  bool CountsEveryRowsPast() const { return std::ranges::count(counts_all_rows_, true) > 0; }

  // Whether the other gives the same sample for the same seeds.
  bool DrawsLike(const Sampler& other) const;

  // Calls `finish(i, sample)` on each of a Stage's threads, so that the caller can put a sample away before the next is
  // built. Before any such call, it throws DrawAllowance::Exceeded if a hop would draw more than `most_draws`.
  // `seed_lists` serves the first hop.
  void Run(std::span<const Seeds* const> batches, const std::function<void(size_t, Sample)>& finish,
           uint64_t most_draws = UINT64_MAX, KeptLists* seed_lists = nullptr) const;
  Sample RunOne(const Seeds& seeds) const;

 private:
  std::vector<Sample> FindSeeds(std::span<const Seeds* const> batches) const;
  void AddContextsAndNegatives(std::span<const Seeds* const> batches, std::vector<Sample>& samples) const;
  // By batch, then by draw.
  std::vector<std::vector<Draws>> DrawHop(size_t hop, std::vector<Frontier> frontiers, uint64_t most_draws,
                                          KeptLists* kept_lists) const;
  void CountPast(std::span<Sample> samples, bool of_all_rows) const;
  void StartBlocks(Sample& sample) const;
  void StartTrees(Sample& sample) const;
  void GrowBlocks(Sample& sample, size_t hop, std::vector<Draws> draws) const;
  void GrowTrees(Sample& sample, std::vector<Vertex>& level, size_t hop, Draws draws) const;

  const Graph& graph_;
  const BatchSpec& spec_;
  std::vector<HopPlan> hops_;
  std::vector<const VertexType*> negative_types_;
  std::optional<PairSeeds> pairs_;
  std::vector<bool> counts_all_rows_;  // By timeline. If not, only the seeds get degrees.
};

}  // namespace tfcurva
