#include "core/sampling/sampler.h"

#include <utility>

#include "core/graph/vertex_ids.h"
#include "core/sampling/item_draws.h"
#include "core/sampling/past.h"
#include "core/sampling/row_numbers.h"

namespace tfcurva {
namespace {

HopPlan PlanHop(const Graph& graph, const BatchSpec& spec, size_t hop) {
  const bool reads_edges = spec.ReadsEdges(hop);
  const bool lists_relations = spec.Wants(Structure::kRelations, hop) || spec.Wants(Structure::kRelationRows, hop);
  const bool is_pooled = spec.hops[hop].is_pooled;
  HopPlan plan{.draws = {},
               .wants_weights = spec.Wants(Structure::kWeights, hop) || spec.Wants(Structure::kTreeWeights),
               .wants_shares = spec.Wants(Structure::kShares, hop),
               .wants_totals = spec.Wants(Structure::kTotals, hop),
               .wants_relations = lists_relations || reads_edges,
               .wants_edges = reads_edges,
               .is_pooled = is_pooled};
  for (const DrawSpec& draw : spec.hops[hop].draws) {
    const DrawRule& rule =
        plan.draws.emplace_back(DrawRule{.edge_types = graph.SelectEdgeTypes(draw.relations, spec.time.has_value()),
                                         .fanout = draw.fanout,
                                         .rule = spec.hops[hop].rule,
                                         .window = draw.window,
                                         .is_even = spec.hops[hop].is_even,
                                         .is_forecast = spec.time && spec.time->is_forecast});
    // Edges count alike in a mean only if they come from one uniform draw.
    plan.wants_shares |= is_pooled && (plan.draws.size() > 1 || rule.FollowsWeights());
  }
  for (DrawRule& rule : plan.draws) {
    rule.wants_weights = plan.wants_weights;
    rule.wants_edges = plan.wants_edges;
    // Masses also tell which edges weigh 0.
    rule.wants_masses =
        plan.wants_shares || plan.wants_totals || (rule.rule == Rule::kByWeight && rule.FollowsWeights());
  }
  return plan;
}

std::vector<bool> TimelinesWithVertexDegrees(const Graph& graph, const BatchSpec& spec) {
  std::vector<bool> are_read(graph.edge_types().size());
  for (const ReadSpec& read : spec.reads) {
    for (const PartSpec& part : read.parts) {
      if (part.kind != PartSpec::Kind::kDegree || read.items.kind == ItemSet::Kind::kSeeds) continue;
      const EdgeType& type = *graph.SelectEdgeTypes({&part.relation, 1}, /*by_time=*/true)[0];
      are_read[type.number] = type.times != nullptr;
    }
  }
  return are_read;
}

// Each edge has the origin of the row that drew it.
std::vector<int64_t> OriginsOfEdges(std::span<const int32_t> offsets, std::span<const int64_t> of_rows) {
  std::vector<int64_t> origins(offsets.back());
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    std::fill(origins.begin() + offsets[row], origins.begin() + offsets[row + 1], of_rows[row]);
  }
  return origins;
}

std::vector<int64_t> PairOfEachSeed(const Sample& sample) {
  std::vector<int64_t> places(sample.seeds.size());
  for (size_t seed = 0; seed < places.size(); ++seed) places[seed] = seed % sample.pairs.size();
  return places;
}

}  // namespace

Sampler::Sampler(const Graph& graph, const BatchSpec& spec) : graph_(graph), spec_(spec) {
  for (size_t hop = 0; hop < spec.hops.size(); ++hop) hops_.push_back(PlanHop(graph, spec, hop));
  if (spec.negatives) negative_types_ = graph.SelectVertexTypes(spec.negatives->vertex_types);
  if (spec.pairs) pairs_.emplace(graph, spec);
  if (spec.time) counts_all_rows_ = TimelinesWithVertexDegrees(graph, spec);
}

bool Sampler::DrawsLike(const Sampler& other) const {
  const auto is_blocks = [](const BatchSpec& spec) { return spec.layout == Layout::kBlocks; };
  const bool start_alike = pairs_ == other.pairs_ && is_blocks(spec_) && is_blocks(other.spec_);
  const bool time_alike = spec_.time == other.spec_.time && counts_all_rows_ == other.counts_all_rows_;
  return &graph_ == &other.graph_ && start_alike && time_alike && hops_ == other.hops_;
}

void Sampler::Run(std::span<const Seeds* const> batches, const std::function<void(size_t, Sample)>& finish,
                  uint64_t most_draws, KeptLists* seed_lists) const {
  const bool blocks = spec_.layout == Layout::kBlocks;
  std::vector<Sample> samples = FindSeeds(batches);
  std::vector<std::vector<Vertex>> levels(samples.size());  // The trees' latest level.
  const auto complete = [&](size_t i) {
    Sample& sample = samples[i];
    if (spec_.layout == Layout::kSparse) sample.rows = NumberRows(std::exchange(sample.vertices, {}), sample.vertices);
    levels[i] = std::vector<Vertex>();
    sample.pair_of_row = std::vector<int64_t>();
    finish(i, std::move(sample));
  };

  Stage::workers().Run(samples.size(), [&](size_t i) {
    if (blocks) {
      StartBlocks(samples[i]);
    } else {
      StartTrees(samples[i]);
      levels[i] = samples[i].seeds;
    }
  });
  if (pairs_) pairs_->Hide(samples);
  if (spec_.time) CountPast(samples, /*of_all_rows=*/false);
  const bool ends_with_last_hop = !hops_.empty() && !CountsEveryRowsPast();
  for (size_t hop = 0; hop < hops_.size(); ++hop) {
    std::vector<Frontier> frontiers;
    for (size_t i = 0; i < samples.size(); ++i) {
      frontiers.push_back({blocks ? samples[i].vertices : levels[i], Derive(batches[i]->key.State(), hop),
                           samples[i].hidden, samples[i].times});
    }
    std::vector<std::vector<Draws>> draws =
        DrawHop(hop, std::move(frontiers), most_draws, hop == 0 ? seed_lists : nullptr);
    Stage::workers().Run(samples.size(), [&](size_t i) {
      if (blocks) {
        GrowBlocks(samples[i], hop, std::move(draws[i]));
      } else {
        GrowTrees(samples[i], levels[i], hop, std::move(draws[i].front()));
      }
      if (ends_with_last_hop && hop + 1 == hops_.size()) complete(i);
    });
  }
  if (ends_with_last_hop) return;
  if (spec_.time) CountPast(samples, /*of_all_rows=*/true);
  Stage::workers().Run(samples.size(), complete);
}

// The seeds' degrees are counted whether or not they are read, so that validation samples as training does.
void Sampler::CountPast(std::span<Sample> samples, bool of_all_rows) const {
  std::vector<Frontier> rows;
  for (Sample& sample : samples) {
    sample.degrees.resize(counts_all_rows_.size());
    rows.push_back({.vertices = sample.vertices, .random_state = 0, .times = sample.times});
  }
  for (const EdgeType* type : graph_.SelectEdgeTypes({}, /*by_time=*/true)) {
    if (!type->times || counts_all_rows_[type->number] != of_all_rows) continue;
    std::vector<std::vector<float>> degrees = DegreesAtTimes(*type, rows, spec_.time->is_forecast);
    for (size_t i = 0; i < samples.size(); ++i) samples[i].degrees[type->number] = std::move(degrees[i]);
  }
}

Sample Sampler::RunOne(const Seeds& seeds) const {
  Sample sample;
  const Seeds* const batch = &seeds;
  Run({&batch, 1}, [&](size_t, Sample drawn) { sample = std::move(drawn); });
  return sample;
}

std::vector<std::vector<Draws>> Sampler::DrawHop(size_t hop, std::vector<Frontier> frontiers, uint64_t most_draws,
                                                 KeptLists* kept_lists) const {
  DrawAllowance allowance(most_draws, frontiers.size());
  std::vector<std::vector<Draws>> by_batch(frontiers.size());
  for (const DrawRule& rule : hops_[hop].draws) {
    std::vector<Draws> draws = DrawNeighbors(graph_, frontiers, rule, &allowance, kept_lists);
    for (size_t i = 0; i < frontiers.size(); ++i) {
      by_batch[i].push_back(std::move(draws[i]));
      frontiers[i].random_state = Mix(frontiers[i].random_state);  // The next draw gets streams of its own.
    }
  }
  return by_batch;
}

std::vector<Sample> Sampler::FindSeeds(std::span<const Seeds* const> batches) const {
  std::vector<Sample> samples(batches.size());
  if (pairs_) {
    pairs_->Find(batches, samples);
    return samples;
  }
  for (size_t i = 0; i < batches.size(); ++i) samples[i].seeds = FindVertices(graph_, batches[i]->ids);
  if (spec_.time) SetSeedTimes(graph_, *spec_.time, samples);
  if (spec_.negatives) AddContextsAndNegatives(batches, samples);
  return samples;
}

void Sampler::AddContextsAndNegatives(std::span<const Seeds* const> batches, std::vector<Sample>& samples) const {
  const auto state = [&](size_t i, uint64_t stream) { return Derive(batches[i]->key.State(), hops_.size() + stream); };
  std::vector<Frontier> frontiers;
  for (size_t i = 0; i < samples.size(); ++i) frontiers.push_back({samples[i].seeds, state(i, 0)});
  const DrawRule one_neighbor{hops_[0].draws[0].edge_types, 1, Rule::kWithReplacement};
  const std::vector<Draws> draws = DrawNeighbors(graph_, frontiers, one_neighbor);
  for (size_t i = 0; i < samples.size(); ++i) {
    std::vector<Vertex>& seeds = samples[i].seeds;
    const auto negatives = DrawVertices(negative_types_, seeds.size() * spec_.negatives->count, state(i, 1));
    std::ranges::copy(draws[i].Neighbors(seeds), std::back_inserter(seeds));
    seeds.insert(seeds.end(), negatives.begin(), negatives.end());
  }
}

void Sampler::StartBlocks(Sample& sample) const {
  if (spec_.time) {
    sample.rows = NumberRows(sample.seeds, sample.seed_times, sample.vertices, sample.times);
  } else if (spec_.KeepsPairsApart()) {
    sample.rows = NumberRows(sample.seeds, PairOfEachSeed(sample), sample.vertices, sample.pair_of_row);
  } else {
    sample.rows = NumberRows(sample.seeds, sample.vertices);
  }
}

void Sampler::GrowBlocks(Sample& sample, size_t hop, std::vector<Draws> draws) const {
  JoinedHop joined = JoinDraws(hops_[hop], sample.vertices, std::move(draws));
  if (hops_[hop].is_pooled) {
    sample.pooled = std::move(joined.neighbors);
  } else if (spec_.time || spec_.KeepsPairsApart()) {
    std::vector<int64_t>& origins = spec_.time ? sample.times : sample.pair_of_row;
    const std::vector<int64_t> of_edges = OriginsOfEdges(joined.hop.offsets, origins);
    joined.hop.neighbors = NumberRows(joined.neighbors, of_edges, sample.vertices, origins);
  } else {
    joined.hop.neighbors = NumberRows(joined.neighbors, sample.vertices);
  }
  sample.hops.push_back(std::move(joined.hop));
}

void Sampler::StartTrees(Sample& sample) const {
  const uint64_t tree = spec_.TreeSize();
  CheckBatchLimit(sample.seeds.size() * tree, "vertices");
  sample.vertices.resize(sample.seeds.size() * tree);
  if (spec_.Wants(Structure::kTreeWeights)) sample.tree_weights.assign(sample.vertices.size(), 1);
  for (size_t seed = 0; seed < sample.seeds.size(); ++seed) sample.vertices[seed * tree] = sample.seeds[seed];
}

void Sampler::GrowTrees(Sample& sample, std::vector<Vertex>& level, size_t hop, Draws draws) const {
  uint64_t start = 0, width = 1;
  for (size_t above = 0; above <= hop; ++above) {
    start += width;
    width *= hops_[above].draws[0].fanout;
  }
  level = draws.Neighbors(level);
  const uint64_t tree = spec_.TreeSize();
  for (size_t seed = 0; seed < sample.seeds.size(); ++seed) {
    std::copy_n(&level[seed * width], width, &sample.vertices[seed * tree + start]);
    if (hops_[hop].wants_weights)
      std::copy_n(&draws.weights[seed * width], width, &sample.tree_weights[seed * tree + start]);
  }
}

}  // namespace tfcurva
