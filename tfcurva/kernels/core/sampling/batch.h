// From seeds to the tensors of a batch, for one request on one graph. Thread safe.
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

using Batch = std::vector<Array>;  // In the order of Request::Outputs.

class BatchMaker {
 public:
  // Throws if the request does not suit the graph.
  BatchMaker(std::shared_ptr<Graph> graph, const std::string& request);
  BatchMaker(const BatchMaker&) = delete;

  const Graph& graph() const { return *graph_; }
  const Request& request() const { return request_; }

  // The direct plan: samples one batch, and reads what it needs there and then.
  Batch Make(const Seeds& seeds, const BufferPool& pool) const;

  // For a plan that samples and reads ahead. The readers are of the outputs that hold a row per vertex, by name.
  const Sampler& sampler() const { return sampler_; }
  const std::map<std::string, FeatureReader>& readers() const { return readers_; }
  Batch Assemble(const Seeds& seeds, const Sample& sample, const BufferPool& pool, const SourceFiller& fill) const;

 private:
  std::shared_ptr<Graph> graph_;
  Request request_;
  Sampler sampler_;
  std::map<std::string, FeatureReader> readers_;
};

}  // namespace tfcurva
