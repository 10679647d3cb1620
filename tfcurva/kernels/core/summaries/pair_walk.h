// What one source has in common with every target that is up to three edges away.
// docs/guides/links.md lists the figures.
#pragma once
#include <array>

#include "core/summaries/past_lists.h"
#include "core/summaries/vertex_table.h"

namespace tfcurva {

// clang-format off
#define TFCURVA_PAIR_FIGURES(FIGURE) \
  FIGURE(own_count) FIGURE(own_latest) FIGURE(own_earliest) \
  FIGURE(own_slow) FIGURE(own_medium) FIGURE(own_fast) \
  FIGURE(back_count) FIGURE(back_latest) \
  FIGURE(common_neighbors) FIGURE(adamic_adar) FIGURE(resource_allocation) \
  FIGURE(paths) FIGURE(item_knn) FIGURE(rp3) FIGURE(similar) \
  FIGURE(ridge) FIGURE(recent_walk) FIGURE(peers) FIGURE(peer_repeats)
// clang-format on

struct PairFigures {
#define TFCURVA_DECLARE(name) float name = 0;
  TFCURVA_PAIR_FIGURES(TFCURVA_DECLARE)
#undef TFCURVA_DECLARE
};

// One relation, listed from each end. Both are timelines, or neither is.
struct Evidence {
  const EdgeType &forward, &backward;
  uint64_t num_vertices;
  bool joins_equals;  // Whether a target can be a source too.
  double span;        // From the first edge to the last, in training. Ages are measured by it.

  // Half-lives and windows are these shares of the span.
  static constexpr std::array<double, 3> kShares = {1.0 / 4, 1.0 / 16, 1.0 / 64};

  // 0 for an edge without a time, and about 8 for one that has just come.
  float Freshness(Time edge, Time now) const;
  float Decay(Time edge, Time now, size_t scale) const;
};

// It keeps its buffers from one source to the next. For one thread.
class PairWalk {
 public:
  static constexpr uint64_t kMostOwn = 4096, kMostFollowed = 512, kMostPerFollowed = 256;
  static constexpr uint64_t kMostWeighed = 1024, kMostPeers = 128, kMostRecentPeers = 32, kMostPerPeer = 2048;

  explicit PairWalk(const Evidence& evidence) : evidence_(evidence) {}

  // `own` and `back` are the source's edges that leave and that arrive, oldest first. A new source is in no list.
  void Run(Vertex source, bool is_new, Time now, std::span<const PastEdge> own, std::span<const PastEdge> back);
  VertexTable<PairFigures>& reached() { return reached_; }

 private:
  // Another source that shares targets with this one.
  struct Peer {
    float shared = 0, cosines = 0, chance = 0, recent = 0;
    uint32_t last_followed = UINT32_MAX;
  };

  void CountOwn(std::span<const PastEdge> own, std::span<const PastEdge> back);
  void CountCommonNeighbors();
  void FindPeers(std::span<const PastEdge> own);
  std::vector<uint32_t> ChoosePeers(std::vector<Edges>& lists);
  void FollowPeers();
  void SolveRidge();
  void DampPopular();

  const Evidence& evidence_;
  Vertex source_ = 0;
  bool is_new_ = false;
  Time now_ = 0;
  VertexTable<PairFigures> reached_;
  VertexTable<Peer> peers_;
  std::vector<uint32_t> last_visitor_;
  // Each chosen peer's distinct targets, by their places in `reached_`.
  std::vector<uint32_t> row_offsets_, row_places_;
};

// Keeps the `count` places of the highest `score`, in no order. Among equals, the lower vertex stays.
template <class Table, class Score>
void KeepHighest(std::vector<uint32_t>& places, size_t count, const Table& table, Score score) {
  if (places.size() <= count) return;
  std::vector<std::tuple<float, Vertex, uint32_t>> keyed;
  keyed.reserve(places.size());
  for (const uint32_t place : places) keyed.emplace_back(-score(place), table.vertex(place), place);
  std::nth_element(keyed.begin(), keyed.begin() + count, keyed.end());
  places.resize(count);
  for (size_t i = 0; i < count; ++i) places[i] = std::get<2>(keyed[i]);
}

}  // namespace tfcurva
