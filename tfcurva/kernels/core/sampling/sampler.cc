#include "core/sampling/sampler.h"

#include <utility>

#include "core/graph/vertex_ids.h"
#include "core/sampling/item_draws.h"

namespace tfcurva {
namespace {

// Returns the row of each of `met` in `distinct`, appending those that are new in order of first appearance.
std::vector<int32_t> Number(std::span<const Vertex> met, std::vector<Vertex>& distinct) {
  constexpr uint64_t kEmpty = UINT64_MAX;
  constexpr size_t kPrefetchDistance = 16;
  const size_t most = distinct.size() + met.size();
  CheckBatchLimit(most, "vertices");
  const int bits = std::bit_width(2 * most + 1);
  std::vector<uint64_t> table(size_t{1} << bits, kEmpty);  // Each entry packs a vertex and its row.
  const auto home = [&](Vertex vertex) { return vertex * kGoldenGamma >> (64 - bits); };
  const auto entry_of = [&](Vertex vertex) -> uint64_t& {
    size_t at = home(vertex);
    while (table[at] != kEmpty && table[at] >> kSlotBits != vertex) at = (at + 1) & (table.size() - 1);
    return table[at];
  };
  for (size_t row = 0; row < distinct.size(); ++row) entry_of(distinct[row]) = distinct[row] << kSlotBits | row;

  std::vector<int32_t> rows(met.size());
  distinct.reserve(most);
  for (size_t i = 0; i < met.size(); ++i) {
    __builtin_prefetch(&table[home(met[std::min(i + kPrefetchDistance, met.size() - 1)])]);
    uint64_t& entry = entry_of(met[i]);
    if (entry == kEmpty) {
      entry = met[i] << kSlotBits | distinct.size();
      distinct.push_back(met[i]);
    }
    rows[i] = entry & (kMaxSlots - 1);
  }
  return rows;
}

}  // namespace

Sampler::Sampler(const Graph& graph, const Request& request) : graph_(graph), request_(request) {
  for (const HopRequest& hop : request.hops) {
    rules_.push_back(
        {graph.SelectEdgeTypes(hop.edge_types), hop.fanout, request.layout != Layout::kBlocks, request.edge_weights});
  }
  if (request.negatives) negative_types_ = graph.SelectVertexTypes(request.negatives->vertex_types);
}

void Sampler::Run(std::span<const Seeds> batches, const std::function<void(size_t, Sample)>& finish) const {
  const bool blocks = request_.layout == Layout::kBlocks;
  std::vector<Sample> samples = FindSeeds(batches);
  std::vector<std::vector<Vertex>> levels(samples.size());  // The trees' latest level.
  const auto complete = [&](size_t i) {
    Sample& sample = samples[i];
    if (request_.layout == Layout::kSparse) sample.rows = Number(std::exchange(sample.vertices, {}), sample.vertices);
    levels[i] = std::vector<Vertex>();
    finish(i, std::move(sample));
  };

  for (size_t i = 0; i < samples.size(); ++i) {
    if (blocks) {
      StartBlocks(samples[i]);
    } else {
      StartTrees(samples[i]);
      levels[i] = samples[i].seeds;
    }
    if (rules_.empty()) complete(i);
  }
  for (size_t hop = 0; hop < rules_.size(); ++hop) {
    std::vector<Frontier> frontiers;
    for (size_t i = 0; i < samples.size(); ++i) {
      frontiers.push_back({blocks ? samples[i].vertices : levels[i], Derive(batches[i].key.State(), hop)});
    }
    std::vector<Draws> draws = DrawNeighbors(graph_, frontiers, rules_[hop]);
    for (size_t i = 0; i < samples.size(); ++i) {
      if (blocks) {
        GrowBlocks(samples[i], std::move(draws[i]));
      } else {
        GrowTrees(samples[i], levels[i], hop, std::move(draws[i]));
      }
      if (hop + 1 == rules_.size()) complete(i);
    }
  }
}

std::vector<Sample> Sampler::FindSeeds(std::span<const Seeds> batches) const {
  std::vector<Sample> samples(batches.size());
  for (size_t i = 0; i < batches.size(); ++i) samples[i].seeds = FindVertices(graph_, batches[i].ids);
  if (request_.negatives) AddContextsAndNegatives(batches, samples);
  return samples;
}

void Sampler::AddContextsAndNegatives(std::span<const Seeds> batches, std::vector<Sample>& samples) const {
  const auto state = [&](size_t i, uint64_t stream) { return Derive(batches[i].key.State(), rules_.size() + stream); };
  std::vector<Frontier> frontiers;
  for (size_t i = 0; i < samples.size(); ++i) frontiers.push_back({samples[i].seeds, state(i, 0)});
  const std::vector<Draws> draws = DrawNeighbors(graph_, frontiers, {rules_[0].edge_types, 1, true, false});
  for (size_t i = 0; i < samples.size(); ++i) {
    std::vector<Vertex>& seeds = samples[i].seeds;
    const auto negatives = DrawVertices(negative_types_, seeds.size() * request_.negatives->count, state(i, 1));
    std::ranges::copy(draws[i].Neighbors(seeds), std::back_inserter(seeds));
    seeds.insert(seeds.end(), negatives.begin(), negatives.end());
  }
}

void Sampler::StartBlocks(Sample& sample) const { sample.rows = Number(sample.seeds, sample.vertices); }

void Sampler::GrowBlocks(Sample& sample, Draws draws) const {
  std::vector<int32_t> rows = Number(draws.Neighbors(sample.vertices), sample.vertices);
  sample.hops.push_back({std::move(draws.offsets), std::move(rows), std::move(draws.weights)});
}

void Sampler::StartTrees(Sample& sample) const {
  const uint64_t tree = request_.TreeSize();
  CheckBatchLimit(sample.seeds.size() * tree, "vertices");
  sample.vertices.resize(sample.seeds.size() * tree);
  if (request_.edge_weights) sample.tree_weights.assign(sample.vertices.size(), 1);
  for (size_t seed = 0; seed < sample.seeds.size(); ++seed) sample.vertices[seed * tree] = sample.seeds[seed];
}

void Sampler::GrowTrees(Sample& sample, std::vector<Vertex>& level, size_t hop, Draws draws) const {
  uint64_t start = 0, width = 1;
  for (size_t above = 0; above <= hop; ++above) {
    start += width;
    width *= rules_[above].fanout;
  }
  level = draws.Neighbors(level);
  const uint64_t tree = request_.TreeSize();
  for (size_t seed = 0; seed < sample.seeds.size(); ++seed) {
    std::copy_n(&level[seed * width], width, &sample.vertices[seed * tree + start]);
    if (request_.edge_weights)
      std::copy_n(&draws.weights[seed * width], width, &sample.tree_weights[seed * tree + start]);
  }
}

}  // namespace tfcurva
