// k-hop sampling in each layout, for one batch or a window of them. Thread safe.
#pragma once
#include "core/base/random.h"
#include "core/sampling/draws.h"
#include "core/sampling/request.h"

namespace tfcurva {

// All that one batch is a function of.
struct Seeds {
  std::vector<int64_t> ids, shape;
  Key key;
  bool operator==(const Seeds&) const = default;
};

// A batch without its features.
struct Sample {
  struct Hop {
    std::vector<int32_t> offsets, neighbors;
    std::vector<float> weights;
  };

  std::vector<Vertex> seeds;
  std::vector<Vertex> vertices;     // One per row of the batch's features.
  std::vector<int32_t> rows;        // The seeds' rows (blocks), or those of every tree's vertices (sparse).
  std::vector<float> tree_weights;  // Dense and sparse.
  std::vector<Hop> hops;            // Blocks.
};

class Sampler {
 public:
  // Throws if the request names an unknown edge type.
  Sampler(const Graph& graph, const Request& request);

  // Calls `finish(i, sample)` for each batch in turn, so that the caller can put a sample away before the next is
  // built.
  void Run(std::span<const Seeds> batches, const std::function<void(size_t, Sample)>& finish) const;

 private:
  std::vector<Sample> FindSeeds(std::span<const Seeds> batches) const;
  void AddContextsAndNegatives(std::span<const Seeds> batches, std::vector<Sample>& samples) const;
  void StartBlocks(Sample& sample) const;
  void StartTrees(Sample& sample) const;
  void GrowBlocks(Sample& sample, Draws draws) const;
  void GrowTrees(Sample& sample, std::vector<Vertex>& level, size_t hop, Draws draws) const;

  const Graph& graph_;
  const Request& request_;
  std::vector<DrawRule> rules_;
  std::vector<const VertexType*> negative_types_;
};

}  // namespace tfcurva
