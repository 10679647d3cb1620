#include "core/sampling/pair_seeds.h"

#include <cmath>
#include <unordered_map>

#include "core/base/error.h"
#include "core/sampling/draws.h"

namespace tfcurva {
namespace {

// Keeps these streams apart from those of the hops, which come from the same key.
constexpr uint64_t kNegativeStream = 0x6e6567, kWalkStream = 0x77616c6b;

bool ReadsDegrees(const BatchSpec& spec) {
  return std::ranges::any_of(spec.reads, [](const ReadSpec& read) {
    return std::ranges::count(read.parts, PartSpec::Kind::kDegree, &PartSpec::kind) > 0;
  });
}

}  // namespace

PairSeeds::PairSeeds(const Graph& graph, const BatchSpec& spec)
    : graph_(graph), spec_(*spec.pairs), table_(graph.pairs()), sees_edges_(!spec.hops.empty() || ReadsDegrees(spec)) {
  for (const std::vector<int64_t>& relations : spec_.hidden_in) graph.SelectEdgeTypes(relations);
  for (const std::vector<int64_t>& relations : spec_.walk) graph.SelectEdgeTypes(relations);
}

void PairSeeds::Find(std::span<const Seeds* const> batches, std::span<Sample> samples) const {
  for (size_t i = 0; i < batches.size(); ++i) {
    CheckBatchLimit(2 * batches[i]->ids.size() + spec_.NumNegatives(), "seeds");
    for (const int64_t number : batches[i]->ids) {
      if (samples[i].pairs.emplace_back(number) < table_.ends->rows()) continue;
      Fail(Fault::kArgument, "There is no pair ", number, " among ", table_.ends->rows(),
           ". Take the seeds from a `PairDataset` of the same graph.");
    }
  }
  ReadPairs(samples);
  for (size_t i = 0; i < batches.size(); ++i)
    AddNegatives(samples[i], Derive(batches[i]->key.State(), kNegativeStream));
  if (spec_.hard_negatives > 0) HardenNegatives(batches, samples);
}

void PairSeeds::ReadPairs(std::span<Sample> samples) const {
  std::vector<RowList> lists(samples.size());
  for (size_t batch = 0; batch < samples.size(); ++batch) {
    Sample& sample = samples[batch];
    for (size_t slot = 0; slot < sample.pairs.size(); ++slot) lists[batch].Add(sample.pairs[slot], slot);
    sample.seeds.resize(2 * sample.pairs.size());
    sample.pair_relations.resize(sample.pairs.size());
  }
  const uint64_t end_bytes = SizeOf(table_.ends->dtype());
  const auto vertex_at = [&](const char* bytes) {
    const Vertex vertex = end_bytes == sizeof(uint32_t) ? Load<uint32_t>(bytes) : Load<uint64_t>(bytes);
    if (vertex >= graph_.num_vertices()) table_.ends->FailCorrupt(Concat("it names the vertex ", vertex));
    return vertex;
  };
  table_.ends->Visit(lists, [&](size_t batch, size_t i, const char* bytes) {
    Sample& sample = samples[batch];
    sample.seeds[lists[batch].slot(i)] = vertex_at(bytes);
    sample.seeds[sample.pairs.size() + lists[batch].slot(i)] = vertex_at(bytes + end_bytes);
  });
  if (table_.relations == nullptr) return;
  table_.relations->Visit(lists, [&](size_t batch, size_t i, const char* bytes) {
    samples[batch].pair_relations[lists[batch].slot(i)] = Load<uint8_t>(bytes);
  });
}

// The pairs take turns to say of which type a negative is, so each far type gets its share.
void PairSeeds::AddNegatives(Sample& sample, uint64_t random_state) const {
  const size_t num_pairs = sample.pairs.size();
  if (num_pairs == 0) return;
  // Validation's batches have the keys of training's, and must not get the negatives that were just trained on.
  RandomStream random(Derive(random_state, sample.pairs[0]));
  for (size_t i = 0; i < spec_.NumNegatives(); ++i) {
    const VertexType& type = graph_.TypeOf(sample.seeds[num_pairs + i % num_pairs]);
    sample.seeds.push_back(type.first + random.Below(type.count));
  }
}

// Replaces each of the last negatives by the end of a walk from its pair, unless that leads nowhere new.
void PairSeeds::HardenNegatives(std::span<const Seeds* const> batches, std::span<Sample> samples) const {
  std::vector<std::vector<Vertex>> reached(samples.size());
  for (size_t batch = 0; batch < samples.size(); ++batch) {
    const size_t num_pairs = samples[batch].pairs.size();
    const size_t first_start = spec_.walks_from_targets ? num_pairs : 0;
    for (size_t i = spec_.negatives; num_pairs > 0 && i < spec_.NumNegatives(); ++i) {
      reached[batch].push_back(samples[batch].seeds[first_start + i % num_pairs]);
    }
  }
  for (size_t step = 0; step < spec_.walk.size(); ++step) {
    std::vector<Frontier> frontiers;
    for (size_t batch = 0; batch < samples.size(); ++batch) {
      frontiers.push_back({reached[batch], Derive(batches[batch]->key.State(), kWalkStream + step)});
    }
    const DrawRule one_neighbor{graph_.SelectEdgeTypes(spec_.walk[step]), 1, Rule::kWithReplacement};
    const std::vector<Draws> draws = DrawNeighbors(graph_, frontiers, one_neighbor);
    for (size_t batch = 0; batch < samples.size(); ++batch) reached[batch] = draws[batch].Neighbors(reached[batch]);
  }
  for (size_t batch = 0; batch < samples.size(); ++batch) {
    std::vector<Vertex>& seeds = samples[batch].seeds;
    const size_t num_pairs = samples[batch].pairs.size();
    for (size_t i = 0; i < reached[batch].size(); ++i) {
      const size_t negative = spec_.negatives + i, pair = negative % num_pairs;
      const Vertex source = seeds[pair], target = seeds[num_pairs + pair], end = reached[batch][i];
      if (end != source && end != target && graph_.TypeOf(target).Holds(end)) seeds[2 * num_pairs + negative] = end;
    }
  }
}

void PairSeeds::Hide(std::span<Sample> samples) const {
  if (!sees_edges_) return;
  std::map<int64_t, std::vector<Arc>> by_relation;
  std::vector<std::vector<HiddenEdges>*> by_batch;
  for (uint32_t batch = 0; batch < samples.size(); ++batch) {
    const Sample& sample = samples[batch];
    by_batch.push_back(&samples[batch].hidden);
    const size_t num_pairs = sample.pairs.size();
    for (size_t pair = 0; pair < num_pairs; ++pair) {
      if (sample.pair_relations[pair] >= spec_.hidden_in.size()) continue;
      for (const int64_t relation : spec_.hidden_in[sample.pair_relations[pair]]) {
        for (const auto& [from, to] : {std::pair(pair, num_pairs + pair), std::pair(num_pairs + pair, pair)}) {
          const uint32_t row = sample.rows[from];
          by_relation[relation].push_back({batch, row, sample.seeds[from], sample.seeds[to]});
        }
      }
    }
  }
  for (const auto& [relation, arcs] : by_relation) FindHiddenEdges(graph_, relation, arcs, by_batch);
  for (Sample& sample : samples) SortHiddenEdges(sample.hidden);
}

void WriteLinkLabels(const Graph& graph, const Sample& sample, float* out) {
  const size_t num_pairs = sample.pairs.size();
  const std::span<const Vertex> negatives = std::span(sample.seeds).subspan(2 * num_pairs);
  std::unordered_multimap<Vertex, size_t> places;
  for (size_t i = 0; i < negatives.size(); ++i) places.emplace(negatives[i], i);
  // For a source and a relation, the negatives that the batch shows to be its targets.
  std::map<std::pair<Vertex, uint8_t>, std::vector<size_t>> known;
  for (size_t pair = 0; pair < num_pairs; ++pair) {
    for (auto [at, end] = places.equal_range(sample.seeds[num_pairs + pair]); at != end; ++at) {
      known[{sample.seeds[pair], sample.pair_relations[pair]}].push_back(at->second);
    }
  }
  for (size_t pair = 0; pair < num_pairs; ++pair, out += 1 + negatives.size()) {
    const Vertex source = sample.seeds[pair];
    const VertexType& far_type = graph.TypeOf(sample.seeds[num_pairs + pair]);
    out[0] = 1;
    for (size_t i = 0; i < negatives.size(); ++i) {
      out[1 + i] = far_type.Holds(negatives[i]) && negatives[i] != source ? 0 : NAN;
    }
    const auto found = known.find({source, sample.pair_relations[pair]});
    if (found == known.end()) continue;
    for (const size_t i : found->second) out[1 + i] = NAN;
  }
}

}  // namespace tfcurva
