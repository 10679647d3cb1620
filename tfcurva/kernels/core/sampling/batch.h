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

  // The most that one batch can hold, whatever is drawn.
  uint64_t MaxBatchBytes(uint64_t num_seeds) const;

 private:
  // The reader of an output that holds a row per vertex, or null.
  const FeatureReader* ReaderOf(const std::string& output) const;
  Batch Assemble(const Seeds& seeds, const Sample& sample, const BufferPool& pool) const;

  std::shared_ptr<Graph> graph_;
  Request request_;
  Sampler sampler_;
  std::map<std::string, FeatureReader> readers_;
};

}  // namespace tfcurva
