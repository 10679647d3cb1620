#include "core/pipeline/footprint.h"

namespace tfcurva {
namespace {

constexpr double kMargin = 1.08;

// The bytes that sampling holds.
constexpr double kEntryBytes = sizeof(uint64_t);         // For a draw, in a RowList.
constexpr double kSearchBytes = 80;                      // For a draw by weight, with the lists of its search.
constexpr double kFrontierBytes = 12;                    // For a vertex that draws.
constexpr double kOffsetBytes = sizeof(int32_t);         // For it, in each of the hop's draws.
constexpr double kCandidateBytes = 56;                   // For it and a relation, until its edges are picked.
constexpr double kRowBytes = sizeof(int32_t);            // For a row's number, or a narrowed vertex.
constexpr double kHeldEdgeBytes = 3 * sizeof(uint64_t);  // For a pooled edge: its entry twice, and its row's address.
constexpr double kCutBytes = 128;        // For a row, while the end of its past is looked for in one timeline.
constexpr double kArcSearchBytes = 192;  // For a pair, one way in one relation, while its edges are looked for.

constexpr uint64_t kLargestChunk = 256 * kKiB;
constexpr double kChunkShareOfList = 1.0 / 3;  // About what a list shrinks by before the chunks are needed.

constexpr double Footprint::* kAmounts[] = {
    &Footprint::batch,     &Footprint::sampling,     &Footprint::lists,     &Footprint::structure,
    &Footprint::chunks,    &Footprint::holding,      &Footprint::stored,    &Footprint::missed,
    &Footprint::num_seeds, &Footprint::num_vertices, &Footprint::num_draws, &Footprint::num_direct_requests};

double HeldPerDraw(const DrawRule& rule) {
  double bytes = kEntryBytes;
  if (rule.edge_types.size() > 1) bytes += kEntryBytes;  // Their lists grow by doubling.
  if (rule.wants_weights || rule.wants_masses) bytes += sizeof(float);
  if (rule.wants_masses) bytes += sizeof(float);
  if (rule.wants_edges) bytes += sizeof(uint64_t);
  if (rule.FollowsWeights()) bytes += kSearchBytes;
  return bytes;
}

double KeptPerEdge(const HopPlan& hop) {
  double bytes = kRowBytes;
  if (hop.wants_weights) bytes += sizeof(float);
  if (hop.wants_shares) bytes += sizeof(float);
  if (hop.wants_totals) bytes += sizeof(float);
  if (hop.wants_relations) bytes += 2 * kRowBytes;
  if (hop.wants_edges) bytes += sizeof(uint64_t);
  return bytes;
}

void AddHop(const HopPlan& hop, double frontier, double draws, Footprint& footprint) {
  double per_draw = 0, most_relations = 0;
  for (const DrawRule& rule : hop.draws) {
    per_draw = std::max(per_draw, HeldPerDraw(rule));
    most_relations = std::max<double>(most_relations, rule.edge_types.size());
    for (const EdgeType* type : rule.edge_types) {
      for (const Column* column : {type->offsets, type->neighbors, type->times}) {
        if (column && !column->IsResident()) footprint.num_direct_requests += frontier;
      }
    }
  }
  // Candidates go as entries come, but those of a later draw meet the entries of the earlier ones.
  const double picked = draws * per_draw + frontier * (kFrontierBytes + kOffsetBytes * hop.draws.size());
  const double candidates = frontier * kCandidateBytes * most_relations;
  const double held = hop.draws.size() > 1 ? picked + candidates : std::max(picked, candidates);
  footprint.sampling = std::max(footprint.sampling, held);
  footprint.structure += draws * KeptPerEdge(hop);
  footprint.num_draws = std::max(footprint.num_draws, draws);
}

void AddTrees(const std::vector<HopPlan>& hops, const Sample& sample, Footprint& footprint) {
  double level = sample.seeds.size(), all_levels = 0;
  for (const HopPlan& hop : hops) {
    const double frontier = level;
    level *= hop.draws[0].fanout;
    all_levels += level;
    AddHop(hop, frontier, level, footprint);
  }
  footprint.sampling += (all_levels + level) * sizeof(Vertex) + footprint.structure;
}

void AddBlocks(const std::vector<HopPlan>& hops, const Sample& sample, Footprint& footprint) {
  for (size_t hop = 0; hop < hops.size(); ++hop) {
    const double frontier = sample.hops[hop].offsets.size();
    AddHop(hops[hop], frontier, sample.hops[hop].offsets.back(), footprint);
    footprint.structure += frontier * kOffsetBytes;
  }
}

void AddPairs(const PairSpec& spec, const Sample& sample, Footprint& footprint) {
  size_t most_relations = 0;
  for (const std::vector<int64_t>& relations : spec.hidden_in)
    most_relations = std::max(most_relations, relations.size());
  const double num_arcs = 2 * sample.pairs.size() * most_relations;
  const double kept = std::span(sample.hidden).size_bytes() + std::span(sample.pairs).size_bytes();
  footprint.sampling = std::max(footprint.sampling, num_arcs * kArcSearchBytes) + kept;
  footprint.structure += kept;
  footprint.batch += sample.pairs.size() * (1 + spec.NumNegatives()) * sizeof(float);
  footprint.num_direct_requests += sample.pairs.size() + num_arcs;
}

// The rows that draw wait with the place of their pair. Those of the last hop get theirs one batch at a time.
void AddPairsOfRows(const Sample& sample, Footprint& footprint) {
  if (!sample.hops.empty()) footprint.sampling += sample.hops.back().offsets.size() * sizeof(int64_t);
}

void AddTimes(const Sampler& sampler, const Sample& sample, Footprint& footprint) {
  double kept = std::span(sample.times).size_bytes() + std::span(sample.seed_times).size_bytes();
  for (const std::vector<float>& degrees : sample.degrees) kept += std::span(degrees).size_bytes();
  const double frontier = sample.hops.empty() ? sample.seeds.size() : sample.hops.back().offsets.size();
  footprint.sampling = std::max(footprint.sampling, frontier * kCutBytes) + frontier * sizeof(Time);
  if (sampler.CountsEveryRowsPast()) {  // Whole samples then wait for one more pass.
    const double waiting = footprint.structure + kept + sample.vertices.size() * (sizeof(Vertex) + kCutBytes);
    footprint.sampling = std::max(footprint.sampling, waiting);
  }
  footprint.structure += kept;
  footprint.batch += kept;
}

// Rows that follow each other share a request.
uint64_t CountRuns(const RowList& sorted) {
  uint64_t runs = 0;
  for (size_t i = 0; i < sorted.size(); ++i) runs += i == 0 || sorted.row(i) != sorted.row(i - 1) + 1;
  return runs;
}

void AddRead(const FeatureReader& reader, const Sample& sample, std::span<const uint64_t> items, Footprint& footprint) {
  const bool is_pooled = reader.spec().items.kind == ItemSet::Kind::kPooled;
  footprint.batch += (is_pooled ? sample.vertices.size() : items.size()) * reader.row_bytes();
  for (const FeatureSource& source : reader.sources()) {
    RowList rows = source.Rows(items);
    rows.Sort();
    const RowList missed = rows.DistinctFrom(rows.CountBelow(source.feature.values->pinned_rows()));
    footprint.lists += rows.entries().size_bytes();
    footprint.chunks += ChunkBytesFor(rows.entries().size_bytes());
    const double stored = rows.DistinctFrom(0).size() * source.StoredBytes();
    footprint.stored += stored;
    if (is_pooled) footprint.holding = std::max(footprint.holding, stored + rows.size() * kHeldEdgeBytes);
    footprint.missed += missed.size() * source.StoredBytes();
    footprint.num_direct_requests += CountRuns(missed);
    const Column* row_of_vertex = source.feature.row_of_vertex;
    if (row_of_vertex && !row_of_vertex->IsResident()) footprint.num_direct_requests += rows.size();
  }
}

}  // namespace

uint64_t ChunkBytesFor(uint64_t list_bytes) {
  return RoundDown(std::clamp<double>(list_bytes * kChunkShareOfList, kPageBytes, kLargestChunk), kPageBytes);
}

Footprint Footprint::Of(const BatchMaker& maker, const Seeds& probe) {
  const Sample sample = maker.sampler().RunOne(probe);
  Footprint footprint;
  if (maker.spec().layout == Layout::kBlocks) {
    AddBlocks(maker.sampler().hops(), sample, footprint);
  } else {
    AddTrees(maker.sampler().hops(), sample, footprint);
  }
  footprint.batch = footprint.structure;
  if (maker.spec().pairs) AddPairs(*maker.spec().pairs, sample, footprint);
  if (maker.spec().KeepsPairsApart()) AddPairsOfRows(sample, footprint);
  if (maker.spec().time) AddTimes(maker.sampler(), sample, footprint);
  for (const FeatureReader& reader : maker.readers()) {
    AddRead(reader, sample, Items(maker.graph(), sample, reader.spec().items).span(), footprint);
  }
  footprint.structure += sample.vertices.size() * kRowBytes + footprint.lists;
  footprint.num_seeds = sample.seeds.size();
  footprint.num_vertices = sample.vertices.size();
  for (const auto amount : kAmounts) footprint.*amount = footprint.*amount * kMargin + 1;
  return footprint;
}

void Footprint::Cover(const Footprint& other) {
  for (const auto amount : kAmounts) this->*amount = std::max(this->*amount, other.*amount);
}

}  // namespace tfcurva
