#include "core/sampling/batch.h"

#include "core/base/error.h"

namespace tfcurva {
namespace {

// The outputs that sampling alone decides, by name.
std::map<std::string, std::span<const std::byte>> Structure(const Seeds& seeds, const Sample& sample) {
  const auto bytes = [](const auto& values) { return std::as_bytes(std::span(values)); };
  std::map<std::string, std::span<const std::byte>> outputs{{"batch_ids", bytes(seeds.ids)},
                                                            {"seed_rows", bytes(sample.rows)},
                                                            {"indices", bytes(sample.rows)},
                                                            {"edge_weight", bytes(sample.tree_weights)}};
  for (size_t hop = 0; hop < sample.hops.size(); ++hop) {
    outputs[Concat("offsets_", hop)] = bytes(sample.hops[hop].offsets);
    outputs[Concat("neighbors_", hop)] = bytes(sample.hops[hop].neighbors);
    outputs[Concat("weights_", hop)] = bytes(sample.hops[hop].weights);
  }
  return outputs;
}

}  // namespace

Array Array::Allocate(OutputSpec spec, const BufferPool& pool) {
  Array array{std::move(spec), nullptr};
  array.data = pool.Allocate(array.Bytes());
  return array;
}

uint64_t Array::Bytes() const {
  uint64_t bytes = SizeOf(spec.dtype);
  for (const int64_t length : spec.shape) bytes *= length;
  return bytes;
}

BatchMaker::BatchMaker(std::shared_ptr<Graph> graph, const std::string& request)
    : graph_(std::move(graph)), request_(Request::Parse(request)), sampler_(*graph_, request_) {
  readers_.try_emplace("ids", *graph_);
  for (const FeatureRequest& feature : request_.features) readers_.try_emplace(feature.output, *graph_, feature);
}

Batch BatchMaker::Make(const Seeds& seeds, const BufferPool& pool) const {
  Batch batch;
  sampler_.Run({&seeds, 1},
               [&](size_t, Sample sample) { batch = Assemble(seeds, sample, pool, &FeatureSource::Read); });
  return batch;
}

Batch BatchMaker::Assemble(const Seeds& seeds, const Sample& sample, const BufferPool& pool,
                           const SourceFiller& fill) const {
  const auto structure = Structure(seeds, sample);
  Batch batch;
  for (OutputSpec& spec : request_.Outputs(seeds.shape)) {
    if (const auto reader = readers_.find(spec.name); reader != readers_.end()) {
      const std::vector<Vertex>& vertices = spec.name == "labels" ? sample.seeds : sample.vertices;
      if (spec.shape[0] < 0) spec.shape[0] = vertices.size();
      reader->second.Read(vertices, batch.emplace_back(Array::Allocate(spec, pool)).data.get(), fill);
    } else {
      const auto bytes = structure.at(spec.name);
      if (spec.shape[0] < 0) spec.shape[0] = bytes.size() / SizeOf(spec.dtype);
      std::ranges::copy(bytes,
                        reinterpret_cast<std::byte*>(batch.emplace_back(Array::Allocate(spec, pool)).data.get()));
    }
  }
  return batch;
}

}  // namespace tfcurva
