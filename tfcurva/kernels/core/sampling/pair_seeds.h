// Seeds that number rows of a graph's table of pairs. A sample then starts from each pair's source, each pair's
// target, and the negatives that all of its pairs share, in that order. Thread safe.
#pragma once
#include "core/sampling/sample.h"

namespace tfcurva {

class PairSeeds {
 public:
  // Throws if the graph has no pairs, or if the spec names an unknown relation.
  PairSeeds(const Graph& graph, const BatchSpec& spec);

  // Fills each sample's `pairs`, `pair_relations` and `seeds`.
  void Find(std::span<const Seeds* const> batches, std::span<Sample> samples) const;
  // Fills each sample's `hidden`, once its seeds have their rows.
  void Hide(std::span<Sample> samples) const;

  bool operator==(const PairSeeds& other) const { return spec_ == other.spec_ && sees_edges_ == other.sees_edges_; }

 private:
  void ReadPairs(std::span<Sample> samples) const;
  void AddNegatives(Sample& sample, uint64_t random_state) const;
  void HardenNegatives(std::span<const Seeds* const> batches, std::span<Sample> samples) const;

  const Graph& graph_;
  const PairSpec& spec_;
  const PairTable& table_;
  const bool sees_edges_;
};

// Writes `[pairs, 1 + negatives]`: 1 for a pair's own target, 0 for a negative, and NaN for one that is none for
// that pair, being of another type, its source, or the target of any pair with that source and relation.
void WriteLinkLabels(const Graph& graph, const Sample& sample, float* out);

}  // namespace tfcurva
