#include "core/sampling/pair_negatives.h"

#include <cmath>
#include <unordered_map>

#include "core/sampling/past.h"

namespace tfcurva {
namespace {

// Keeps these streams apart from those of the hops, which come from the same key.
constexpr uint64_t kNegativeStream = 0x6e6567, kWalkStream = 0x77616c6b, kRedrawStream = 0x726564726177;
constexpr int kMostRedraws = 4;

// Tells for which pair each negative is made.
class Owners {
 public:
  Owners(const PairSpec& spec, const Sample& sample)
      : spec_(spec), order_(sample.pairs.size()), by_time_(!sample.seed_times.empty()) {
    std::iota(order_.begin(), order_.end(), 0);
    if (by_time_) std::ranges::stable_sort(order_, {}, [&](size_t pair) { return sample.seed_times[pair]; });
  }

  size_t PairOf(size_t negative) const { return order_[PlaceOf(negative)]; }
  size_t PairAt(size_t place) const { return order_[place]; }
  // No pair gets a negative from its future, or from so long ago that it would be easy to tell.
  bool Serves(size_t negative, size_t place) const { return !by_time_ || place - PlaceOf(negative) < spec_.sharing; }

 private:
  // The pairs take turns, so each far type gets its share. By time, each kind of negative is spread over all of them.
  size_t PlaceOf(size_t negative) const {
    if (!by_time_) return negative % order_.size();
    if (negative < spec_.negatives) return negative * order_.size() / spec_.negatives;
    return (negative - spec_.negatives) * order_.size() / spec_.hard_negatives;
  }

  const PairSpec& spec_;
  std::vector<size_t> order_;
  bool by_time_;
};

Vertex DrawLike(const Graph& graph, Vertex vertex, RandomStream& random) {
  const VertexType& type = graph.TypeOf(vertex);
  return type.first + random.Below(type.count);
}

void AddRandomNegatives(const Graph& graph, const PairSpec& spec, Sample& sample, uint64_t random_state) {
  const size_t num_pairs = sample.pairs.size();
  if (num_pairs == 0) return;
  // Validation's batches have the keys of training's, and must not get the negatives that were just trained on.
  RandomStream random(Derive(random_state, sample.pairs[0]));
  const Owners owners(spec, sample);
  for (size_t i = 0; i < spec.NumNegatives(); ++i) {
    const size_t pair = owners.PairOf(i);
    sample.seeds.push_back(DrawLike(graph, sample.seeds[num_pairs + pair], random));
    if (!sample.seed_times.empty()) sample.seed_times.push_back(sample.seed_times[pair]);
  }
}

// A vertex that does not exist yet is drawn again. In the end, its pair's own target stands in for it.
void RedrawFutureNegatives(const Graph& graph, const PairSpec& spec, std::span<const Seeds* const> batches,
                           std::span<Sample> samples) {
  for (int round = 0; round <= kMostRedraws; ++round) {
    std::vector<Vertex> negatives;
    for (const Sample& sample : samples) {
      negatives.insert(negatives.end(), sample.seeds.begin() + 2 * sample.pairs.size(), sample.seeds.end());
    }
    const std::vector<Time> own_times = TimesOfVertices(graph, negatives);
    auto own_time = own_times.begin();
    bool found_any = false;
    for (size_t batch = 0; batch < samples.size(); ++batch) {
      Sample& sample = samples[batch];
      const size_t num_pairs = sample.pairs.size();
      if (num_pairs == 0) continue;
      const Owners owners(spec, sample);
      RandomStream random(Derive(Derive(batches[batch]->key.State(), kRedrawStream + round), sample.pairs[0]));
      for (size_t i = 0; i < spec.NumNegatives(); ++i) {
        const size_t seed = 2 * num_pairs + i;
        if (*own_time++ < sample.seed_times[seed]) continue;
        const Vertex target = sample.seeds[num_pairs + owners.PairOf(i)];
        sample.seeds[seed] = round < kMostRedraws ? DrawLike(graph, target, random) : target;
        found_any = true;
      }
    }
    if (!found_any) return;
  }
}

// Replaces each of the last negatives by the end of a walk from its pair, unless that leads nowhere new.
void HardenNegatives(const Graph& graph, const PairSpec& spec, const std::optional<TimeSpec>& time,
                     std::span<const Seeds* const> batches, std::span<Sample> samples) {
  std::vector<std::vector<Vertex>> reached(samples.size());
  for (size_t batch = 0; batch < samples.size(); ++batch) {
    const size_t num_pairs = samples[batch].pairs.size();
    const size_t first_start = spec.walks_from_targets ? num_pairs : 0;
    const Owners owners(spec, samples[batch]);
    for (size_t i = spec.negatives; num_pairs > 0 && i < spec.NumNegatives(); ++i) {
      reached[batch].push_back(samples[batch].seeds[first_start + owners.PairOf(i)]);
    }
  }
  for (size_t step = 0; step < spec.walk.size(); ++step) {
    std::vector<Frontier> frontiers;
    for (size_t batch = 0; batch < samples.size(); ++batch) {
      frontiers.push_back({reached[batch], Derive(batches[batch]->key.State(), kWalkStream + step)});
      if (time) frontiers.back().times = std::span(samples[batch].seed_times).last(reached[batch].size());
    }
    const DrawRule one_neighbor{.edge_types = graph.SelectEdgeTypes(spec.walk[step], time.has_value()),
                                .fanout = 1,
                                .rule = Rule::kWithReplacement,
                                .is_forecast = time && time->is_forecast};
    const std::vector<Draws> draws = DrawNeighbors(graph, frontiers, one_neighbor);
    for (size_t batch = 0; batch < samples.size(); ++batch) reached[batch] = draws[batch].Neighbors(reached[batch]);
  }
  for (size_t batch = 0; batch < samples.size(); ++batch) {
    std::vector<Vertex>& seeds = samples[batch].seeds;
    const size_t num_pairs = samples[batch].pairs.size();
    const Owners owners(spec, samples[batch]);
    for (size_t i = 0; i < reached[batch].size(); ++i) {
      const size_t negative = spec.negatives + i, pair = owners.PairOf(negative);
      const Vertex source = seeds[pair], target = seeds[num_pairs + pair], end = reached[batch][i];
      if (end != source && end != target && graph.TypeOf(target).Holds(end)) seeds[2 * num_pairs + negative] = end;
    }
  }
}

}  // namespace

void AddPairNegatives(const Graph& graph, const PairSpec& spec, const std::optional<TimeSpec>& time,
                      std::span<const Seeds* const> batches, std::span<Sample> samples) {
  for (size_t i = 0; i < batches.size(); ++i) {
    AddRandomNegatives(graph, spec, samples[i], Derive(batches[i]->key.State(), kNegativeStream));
  }
  if (time) RedrawFutureNegatives(graph, spec, batches, samples);
  if (spec.hard_negatives > 0) HardenNegatives(graph, spec, time, batches, samples);
}

void WriteLinkLabels(const Graph& graph, const PairSpec& spec, const Sample& sample, float* out) {
  const size_t num_pairs = sample.pairs.size();
  const std::span<const Vertex> negatives = std::span(sample.seeds).subspan(2 * num_pairs);
  std::unordered_multimap<Vertex, size_t> places;
  for (size_t i = 0; i < negatives.size(); ++i) places.emplace(negatives[i], i);
  // A row is a vertex at a time. For that of a source and a relation, the negatives that are known to be its targets.
  std::map<std::pair<int32_t, uint8_t>, std::vector<size_t>> known;
  for (size_t pair = 0; pair < num_pairs; ++pair) {
    for (auto [at, end] = places.equal_range(sample.seeds[num_pairs + pair]); at != end; ++at) {
      known[{sample.rows[pair], sample.pair_relations[pair]}].push_back(at->second);
    }
  }
  const Owners owners(spec, sample);
  std::map<const VertexType*, std::vector<float>> labels_by_type;
  for (size_t place = 0; place < num_pairs; ++place) {
    const size_t pair = owners.PairAt(place);
    const Vertex source = sample.seeds[pair];
    const VertexType& far_type = graph.TypeOf(sample.seeds[num_pairs + pair]);
    float* const labels = out + pair * (1 + negatives.size());
    labels[0] = 1;
    std::vector<float>& of_type = labels_by_type[&far_type];
    for (size_t i = of_type.size(); i < negatives.size(); ++i)
      of_type.push_back(far_type.Holds(negatives[i]) ? 0 : NAN);
    std::ranges::copy(of_type, labels + 1);
    for (size_t i = 0; i < negatives.size() && !sample.seed_times.empty(); ++i) {
      if (!owners.Serves(i, place)) labels[1 + i] = NAN;
    }
    for (auto [at, end] = places.equal_range(source); at != end; ++at) labels[1 + at->second] = NAN;
    const auto found = known.find({sample.rows[pair], sample.pair_relations[pair]});
    if (found == known.end()) continue;
    for (const size_t i : found->second) labels[1 + i] = NAN;
  }
}

}  // namespace tfcurva
