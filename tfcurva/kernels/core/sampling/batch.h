// From seeds to the tensors of a batch, for one spec on one graph. Thread safe.
#pragma once
#include "core/sampling/features.h"
#include "core/sampling/sampler.h"

namespace tfcurva {

// Memory that either binding can adopt without a copy.
struct Array {
  OutputSpec spec;
  std::shared_ptr<char> data;

  static Array Allocate(OutputSpec spec, const BufferPool& pool);
  uint64_t Bytes() const;
};

using Batch = std::vector<Array>;  // In the order of BatchSpec::Outputs.

class BatchMaker {
 public:
  // Throws if the spec does not suit the graph.
  BatchMaker(std::shared_ptr<Graph> graph, const std::string& spec);
  BatchMaker(const BatchMaker&) = delete;

  const Graph& graph() const { return *graph_; }
  const BatchSpec& spec() const { return spec_; }

  // The direct plan: samples one batch, and reads what it needs there and then.
  Batch Make(const Seeds& seeds, const BufferPool& pool) const;

  // For a plan that samples and reads ahead. There is a reader for each of the spec's reads.
  const Sampler& sampler() const { return sampler_; }
  const std::deque<FeatureReader>& readers() const { return readers_; }
  Batch Assemble(const Seeds& seeds, const Sample& sample, const BufferPool& pool, const RowSupply& supply) const;

 private:
  Array MakeStructure(const StructureSpec& wanted, OutputSpec output, const Seeds& seeds, const Sample& sample,
                      const BufferPool& pool) const;
  std::vector<int32_t> TypesOf(const Sample& sample) const;
  std::vector<int32_t> RelationsOf(const Sample::Hop& hop) const;

  std::shared_ptr<Graph> graph_;
  BatchSpec spec_;
  Sampler sampler_;
  std::deque<FeatureReader> readers_;
};

}  // namespace tfcurva
