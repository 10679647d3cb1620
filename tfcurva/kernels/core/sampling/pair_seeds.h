// Seeds that number rows of a graph's table of pairs, or that give the ids of each pair's ends. A sample then starts
// from each pair's source, each pair's target, and the negatives that all of its pairs share, in that order. A row with
// one end is a label of that vertex. Thread safe.
#pragma once
#include "core/sampling/sample.h"

namespace tfcurva {

class PairSeeds {
 public:
  // Throws if the graph lacks the table of pairs, or if the spec names an unknown relation.
  PairSeeds(const Graph& graph, const BatchSpec& spec);

  // Fills each sample's `pairs`, `pair_relations`, `seeds` and any `seed_times`.
  void Find(std::span<const Seeds* const> batches, std::span<Sample> samples) const;
  // Fills each sample's `hidden`, once its seeds have their rows.
  void Hide(std::span<Sample> samples) const;

  bool operator==(const PairSeeds& other) const { return spec_ == other.spec_ && sees_edges_ == other.sees_edges_; }

 private:
  void FindByIds(const Seeds& seeds, Sample& sample) const;
  void NumberPairs(const Seeds& seeds, Sample& sample) const;
  void ReadPairs(std::span<Sample> samples) const;
  void ReadTimes(std::span<Sample> samples) const;

  const Graph& graph_;
  const PairSpec& spec_;
  const std::optional<TimeSpec>& time_;
  const PairTable* const table_;  // Null where pairs are given by ids.
  const bool sees_edges_;
};

}  // namespace tfcurva
