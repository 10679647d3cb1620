#include "core/queries/walks.h"

#include <numeric>
#include <utility>

#include "core/base/random.h"
#include "core/graph/edges.h"
#include "core/queries/neighborhoods.h"
#include "core/sampling/draws.h"
#include "core/sampling/features.h"

namespace tfcurva {
namespace {

// A group's state stays in the cache. Groups also own their random streams, so changing this changes the walks.
constexpr size_t kWalkersPerGroup = 4096;
// A proposal costs about as much as weighing this many neighbours.
constexpr uint64_t kNeighborsPerProposal = 2;
constexpr uint64_t kFewestProposals = 8;

using Types = std::span<const EdgeType* const>;

std::vector<Vertex> Propose(const Graph& graph, Types types, std::span<const Vertex> at, uint64_t random_state) {
  const Frontier frontier{at, random_state};
  return DrawNeighbors(graph, {&frontier, 1}, {{types.begin(), types.end()}, 1, Rule::kWithReplacement})[0].Neighbors(
      at);
}

std::vector<Vertex> Select(std::span<const Vertex> vertices, std::span<const uint32_t> indices) {
  std::vector<Vertex> selected(indices.size());
  std::ranges::transform(indices, selected.begin(), [&](uint32_t i) { return vertices[i]; });
  return selected;
}

// A step that depends on the one before. Each walker proposes by weight until one is accepted, which costs nothing
// more at a hub. One that has proposed for as long as reading all of its edges would take does that instead.
class BiasedStep {
 public:
  BiasedStep(const Graph& graph, const WalkRule& rule, size_t step, std::span<const Vertex> before,
             std::span<const Vertex> at, uint64_t random_state)
      : graph_(graph),
        types_(rule.metapath[step]),
        types_before_(rule.metapath[step - 1]),
        before_(before),
        at_(at),
        next_(at.begin(), at.end()),
        waiting_(at.size()),
        random_(random_state) {
    const double smallest = std::min({rule.p, 1.0, rule.q});
    back_ = smallest / rule.p;
    near_ = smallest;
    far_ = smallest / rule.q;
    std::iota(waiting_.begin(), waiting_.end(), 0);
  }

  std::vector<Vertex> Take() {
    for (uint64_t round = 1; !waiting_.empty(); ++round) {
      ProposeOnce();
      if (round >= kFewestProposals && std::has_single_bit(round)) WeighAllEdges(round * kNeighborsPerProposal);
    }
    return std::move(next_);
  }

 private:
  // Whether each candidate is a neighbour of where its walker came from.
  std::vector<bool> AreNear(std::span<const uint32_t> walkers, std::span<const Vertex> candidates) const {
    const std::vector<Vertex> origins = Select(before_, walkers);
    std::vector<bool> near(walkers.size());
    for (const EdgeType* type : types_before_) {
      const std::vector<uint64_t> edges = FindEdges(*type, origins, candidates);
      for (size_t i = 0; i < edges.size(); ++i) near[i] = near[i] || edges[i] != kNoEdge;
    }
    return near;
  }

  void ProposeOnce() {
    const std::vector<Vertex> proposals = Propose(graph_, types_, Select(at_, waiting_), random_.Next());
    std::vector<uint32_t> rejected, undecided;
    for (size_t i = 0; i < waiting_.size(); ++i) {
      const uint32_t walker = waiting_[i];
      const double bar = random_.Unit();
      const bool returns = proposals[i] == before_[walker];
      next_[walker] = proposals[i];
      if (bar >= (returns ? back_ : std::max(near_, far_))) {
        rejected.push_back(walker);
      } else if (!returns && bar >= std::min(near_, far_)) {
        undecided.push_back(walker);
      }
    }
    const std::vector<bool> near = AreNear(undecided, Select(next_, undecided));
    for (size_t i = 0; i < undecided.size(); ++i) {
      if (near[i] != (near_ > far_)) rejected.push_back(undecided[i]);
    }
    waiting_ = std::move(rejected);
  }

  void WeighAllEdges(uint64_t most_degree) {
    const std::vector<uint64_t> degrees = Degrees(types_, Select(at_, waiting_));
    std::vector<uint32_t> walkers, others;
    for (size_t i = 0; i < waiting_.size(); ++i) (degrees[i] <= most_degree ? walkers : others).push_back(waiting_[i]);
    waiting_ = std::move(others);
    ForEachNeighborhoods(graph_, types_, Select(at_, walkers), [&](size_t first, const Neighborhoods& all) {
      std::vector<uint32_t> owners;
      for (size_t i = 1; i < all.offsets.size(); ++i) owners.resize(all.offsets[i], walkers[first + i - 1]);
      const std::vector<bool> near = AreNear(owners, all.neighbors);
      for (size_t i = 1; i < all.offsets.size(); ++i) {
        const uint64_t begin = all.offsets[i - 1], end = all.offsets[i];
        const bool weightless =
            std::all_of(all.weights.begin() + begin, all.weights.begin() + end, [](float w) { return w == 0; });
        double total = 0;
        for (uint64_t edge = begin; edge < end; ++edge) {  // Each edge displaces the choice so far with its share.
          const double bias = all.neighbors[edge] == before_[owners[edge]] ? back_ : near[edge] ? near_ : far_;
          const double weight = bias * (weightless ? 1 : all.weights[edge]);
          if (random_.Unit() * (total += weight) < weight) next_[owners[edge]] = all.neighbors[edge];
        }
      }
    });
  }

  const Graph& graph_;
  const Types types_, types_before_;
  const std::span<const Vertex> before_, at_;
  double back_, near_, far_;  // The biases, scaled so that the largest is 1.
  std::vector<Vertex> next_;
  std::vector<uint32_t> waiting_;
  RandomStream random_;
};

}  // namespace

void Walk(const Graph& graph, const WalkRule& rule, std::span<const Vertex> starts, uint64_t random_state,
          const Workers& workers, int64_t* out) {
  const size_t columns = rule.metapath.size() + 1;
  workers.Run((starts.size() + kWalkersPerGroup - 1) / kWalkersPerGroup, [&](size_t group) {
    const size_t first = group * kWalkersPerGroup, count = std::min(kWalkersPerGroup, starts.size() - first);
    std::vector<Vertex> before, at(&starts[first], &starts[first] + count);
    for (size_t step = 0;; ++step) {
      const std::vector<int64_t> ids = IdsOf(graph, at);
      for (size_t i = 0; i < count; ++i) out[(first + i) * columns + step] = ids[i];
      if (step == rule.metapath.size()) return;
      const uint64_t state = Derive(Derive(random_state, group), step);
      const bool biased = step > 0 && (rule.p != 1 || rule.q != 1);
      before = std::exchange(at, biased ? BiasedStep(graph, rule, step, before, at, state).Take()
                                        : Propose(graph, rule.metapath[step], at, state));
    }
  });
}

}  // namespace tfcurva
