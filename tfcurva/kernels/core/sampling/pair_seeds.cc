#include "core/sampling/pair_seeds.h"

#include <numeric>

#include "core/base/error.h"
#include "core/graph/vertex_ids.h"
#include "core/sampling/pair_negatives.h"
#include "core/sampling/past.h"

namespace tfcurva {
namespace {

bool ReadsDegrees(const BatchSpec& spec) {
  return std::ranges::any_of(spec.reads, [](const ReadSpec& read) {
    return std::ranges::count(read.parts, PartSpec::Kind::kDegree, &PartSpec::kind) > 0;
  });
}

}  // namespace

PairSeeds::PairSeeds(const Graph& graph, const BatchSpec& spec)
    : graph_(graph),
      spec_(*spec.pairs),
      time_(spec.time),
      table_(spec_.by_ids ? nullptr : &graph.pairs()),
      sees_edges_(!spec.hops.empty() || ReadsDegrees(spec)) {
  if (table_ && table_->ends->width() != spec_.ends) {
    Fail(Fault::kArgument, "The batch's seeds are not of this graph's kind.");
  }
  if (table_ && table_->times && !time_) {
    Fail(Fault::kArgument, "These seeds have times, which the batch would pass over.");
  }
  for (const std::vector<int64_t>& relations : spec_.hidden_in) graph.SelectEdgeTypes(relations);
  for (const std::vector<int64_t>& relations : spec_.walk) graph.SelectEdgeTypes(relations);
}

void PairSeeds::Find(std::span<const Seeds* const> batches, std::span<Sample> samples) const {
  for (size_t i = 0; i < batches.size(); ++i) {
    table_ ? NumberPairs(*batches[i], samples[i]) : FindByIds(*batches[i], samples[i]);
  }
  if (table_) ReadPairs(samples);
  if (table_ && table_->times) {
    ReadTimes(samples);
  } else if (time_) {
    SetSeedTimes(graph_, *time_, samples);
  }
  if (spec_.NumNegatives() > 0) AddPairNegatives(graph_, spec_, time_, batches, samples);
}

void PairSeeds::FindByIds(const Seeds& seeds, Sample& sample) const {
  if (seeds.ids.size() % 2 != 0) {
    Fail(Fault::kArgument, "Each pair needs the id of a source and of a target, but there are ", seeds.ids.size(),
         " ids.");
  }
  sample.seeds = FindVertices(graph_, seeds.ids);
  sample.pairs.resize(seeds.ids.size() / 2);
  std::iota(sample.pairs.begin(), sample.pairs.end(), 0);
  sample.pair_relations.resize(sample.pairs.size());
}

void PairSeeds::NumberPairs(const Seeds& seeds, Sample& sample) const {
  CheckBatchLimit(spec_.ends * seeds.ids.size() + spec_.NumNegatives(), "seeds");
  for (const int64_t number : seeds.ids) {
    if (sample.pairs.emplace_back(number) < table_->ends->rows()) continue;
    Fail(Fault::kArgument, "There is no pair ", number, " among ", table_->ends->rows(),
         ". Take the seeds from a `PairDataset` of the same graph.");
  }
}

void PairSeeds::ReadPairs(std::span<Sample> samples) const {
  std::vector<RowList> lists(samples.size());
  for (size_t batch = 0; batch < samples.size(); ++batch) {
    Sample& sample = samples[batch];
    for (size_t slot = 0; slot < sample.pairs.size(); ++slot) lists[batch].Add(sample.pairs[slot], slot);
    sample.seeds.resize(spec_.ends * sample.pairs.size());
    sample.pair_relations.resize(sample.pairs.size());
  }
  const uint64_t end_bytes = SizeOf(table_->ends->dtype());
  const auto vertex_at = [&](const char* bytes) {
    const Vertex vertex = end_bytes == sizeof(uint32_t) ? Load<uint32_t>(bytes) : Load<uint64_t>(bytes);
    if (vertex >= graph_.num_vertices()) table_->ends->FailCorrupt(Concat("it names the vertex ", vertex));
    return vertex;
  };
  table_->ends->Visit(lists, [&](size_t batch, size_t i, const char* bytes) {
    Sample& sample = samples[batch];
    for (uint64_t end = 0; end < spec_.ends; ++end) {
      sample.seeds[end * sample.pairs.size() + lists[batch].slot(i)] = vertex_at(bytes + end * end_bytes);
    }
  });
  if (table_->relations == nullptr) return;
  table_->relations->Visit(lists, [&](size_t batch, size_t i, const char* bytes) {
    samples[batch].pair_relations[lists[batch].slot(i)] = Load<uint8_t>(bytes);
  });
}

void PairSeeds::ReadTimes(std::span<Sample> samples) const {
  std::vector<uint64_t> pairs;
  for (const Sample& sample : samples) pairs.insert(pairs.end(), sample.pairs.begin(), sample.pairs.end());
  const std::vector<Time> times = table_->times->Gather<Time>(pairs);
  auto next = times.begin();
  for (Sample& sample : samples) {
    for (uint64_t end = 0; end < spec_.ends; ++end) {
      sample.seed_times.insert(sample.seed_times.end(), next, next + sample.pairs.size());
    }
    for (Time& time : sample.seed_times) time = std::min(time, time_->until);
    next += sample.pairs.size();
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

}  // namespace tfcurva
