#include "core/summaries/pair_walk.h"

#include <cmath>

namespace tfcurva {
namespace {

constexpr double kYoungestShare = 1.0 / 4096;
constexpr size_t kRecentTargets = 16, kMediumScale = 1;
constexpr float kRecentFading = 0.8f;
constexpr int kRidgeSteps = 8;
constexpr uint32_t kNoVisitor = UINT32_MAX;

std::vector<uint32_t> AllPlaces(uint32_t count) {
  std::vector<uint32_t> places(count);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

template <class Table>
std::vector<Vertex> VerticesAt(const Table& table, std::span<const uint32_t> places) {
  std::vector<Vertex> vertices;
  vertices.reserve(places.size());
  for (const uint32_t place : places) vertices.push_back(table.vertex(place));
  return vertices;
}

// Whether this visitor comes to that place for the first time. Visitors take turns.
bool IsFirstVisit(std::vector<uint32_t>& last_visitor, uint32_t place, uint32_t visitor) {
  if (place >= last_visitor.size()) last_visitor.resize(2 * place + 1, kNoVisitor);
  return std::exchange(last_visitor[place], visitor) != visitor;
}

}  // namespace

float Evidence::Freshness(Time edge, Time now) const {
  return edge == kNoTime ? 0 : std::log1p(span / (static_cast<double>(now) - edge + span * kYoungestShare));
}

float Evidence::Decay(Time edge, Time now, size_t scale) const {
  constexpr double kMostHalvings = 60;  // Beyond it come denormal numbers, which are slow.
  if (edge == kNoTime) return 1;
  return std::exp2(
      -static_cast<float>(std::min((static_cast<double>(now) - edge) / (span * kShares[scale]), kMostHalvings)));
}

void PairWalk::Run(Vertex source, bool is_new, Time now, std::span<const PastEdge> own,
                   std::span<const PastEdge> back) {
  source_ = source, is_new_ = is_new, now_ = now;
  reached_.Clear();
  peers_.Clear();
  CountOwn(own, back);
  FindPeers(own);
  if (evidence_.joins_equals) CountCommonNeighbors();
  FollowPeers();
  SolveRidge();
  DampPopular();
}

// The latest targets get the first places.
void PairWalk::CountOwn(std::span<const PastEdge> own, std::span<const PastEdge> back) {
  for (auto edge = own.rbegin(); edge != own.rend(); ++edge) {
    PairFigures& pair = reached_.Of(edge->neighbor);
    pair.own_earliest = evidence_.Freshness(edge->time, now_);
    if (pair.own_count++ == 0) pair.own_latest = pair.own_earliest;
    pair.own_slow += evidence_.Decay(edge->time, now_, 0);
    pair.own_medium += evidence_.Decay(edge->time, now_, 1);
    pair.own_fast += evidence_.Decay(edge->time, now_, 2);
  }
  for (auto edge = back.rbegin(); edge != back.rend(); ++edge) {
    PairFigures& pair = reached_.Of(edge->neighbor);
    if (pair.back_count++ == 0) pair.back_latest = evidence_.Freshness(edge->time, now_);
  }
}

void PairWalk::FindPeers(std::span<const PastEdge> own) {
  std::vector<uint32_t> places = AllPlaces(reached_.size());
  std::erase_if(places, [&](uint32_t place) { return reached_[place].own_count == 0; });
  const bool has_times = !own.empty() && own.back().time != kNoTime;
  if (const size_t count = places.size(); count > kMostFollowed) {
    for (size_t i = 0; i < kMostFollowed && !has_times; ++i) places[i] = places[i * count / kMostFollowed];
    places.resize(kMostFollowed);
  }
  const std::vector<Edges> edges = EdgesBefore(evidence_.backward, VerticesAt(reached_, places), now_);
  const PastLists lists(evidence_.backward, edges, kMostPerFollowed, evidence_.num_vertices);
  for (uint32_t followed = 0; followed < edges.size(); ++followed) {
    const float chance = 1.0f / std::max<uint64_t>(edges[followed].degree + is_new_, 1), cosine = std::sqrt(chance);
    const float recent = has_times && followed < kRecentTargets ? cosine * std::pow(kRecentFading, followed) : 0;
    for (const PastEdge& edge : lists[followed]) {
      if (edge.neighbor == source_) continue;
      Peer& peer = peers_.Of(edge.neighbor);
      if (std::exchange(peer.last_followed, followed) == followed) continue;
      peer.shared += 1, peer.cosines += cosine, peer.chance += chance, peer.recent += recent;
    }
  }
}

// Neighbours count whichever way their edges run.
void PairWalk::CountCommonNeighbors() {
  std::vector<uint32_t> places = AllPlaces(reached_.size());
  std::erase_if(places, [&](uint32_t place) { return reached_.vertex(place) == source_; });
  KeepHighest(places, kMostFollowed, reached_,
              [&](uint32_t place) { return std::max(reached_[place].own_latest, reached_[place].back_latest); });
  const std::vector<Vertex> neighbors = VerticesAt(reached_, places);
  const std::vector<Edges> leaving = EdgesBefore(evidence_.forward, neighbors, now_);
  const std::vector<Edges> arriving = EdgesBefore(evidence_.backward, neighbors, now_);
  const PastLists forward(evidence_.forward, leaving, kMostPerFollowed, evidence_.num_vertices);
  const PastLists backward(evidence_.backward, arriving, kMostPerFollowed, evidence_.num_vertices);
  last_visitor_.clear();
  std::vector<uint32_t> ends;
  for (uint32_t neighbor = 0; neighbor < neighbors.size(); ++neighbor) {
    ends.clear();
    for (const std::span<const PastEdge> list : {forward[neighbor], backward[neighbor]}) {
      for (const PastEdge& edge : list) {
        const uint32_t place = reached_.Place(edge.neighbor);
        if (IsFirstVisit(last_visitor_, place, neighbor)) ends.push_back(place);
      }
    }
    // Where its lists were cut, the share of distinct neighbours among those read stands for all.
    const float read = std::max<size_t>(forward[neighbor].size() + backward[neighbor].size(), 1);
    const float degree =
        std::max(ends.size() / read * (leaving[neighbor].degree + arriving[neighbor].degree) + is_new_, 2.0f);
    const float by_logarithm = 1 / std::log(degree);
    for (const uint32_t place : ends) {
      PairFigures& pair = reached_[place];
      pair.common_neighbors += 1, pair.adamic_adar += by_logarithm, pair.resource_allocation += 1 / degree;
    }
  }
}

// Those with the most in common for their size, and those that share the latest targets.
std::vector<uint32_t> PairWalk::ChoosePeers(std::vector<Edges>& lists) {
  std::vector<uint32_t> weighed = AllPlaces(peers_.size()), recent = weighed;
  KeepHighest(weighed, kMostWeighed, peers_, [&](uint32_t place) { return peers_[place].cosines; });
  std::erase_if(recent, [&](uint32_t place) { return peers_[place].recent == 0; });
  KeepHighest(recent, kMostRecentPeers, peers_, [&](uint32_t place) { return peers_[place].recent; });

  const std::vector<Edges> edges = EdgesBefore(evidence_.forward, VerticesAt(peers_, weighed), now_);
  std::vector<float> likeness(peers_.size());
  for (size_t i = 0; i < weighed.size(); ++i) {
    likeness[weighed[i]] = peers_[weighed[i]].cosines / std::sqrt(std::max<float>(edges[i].degree, 1));
  }
  KeepHighest(weighed, kMostPeers, peers_, [&](uint32_t place) { return likeness[place]; });
  weighed.insert(weighed.end(), recent.begin(), recent.end());
  std::ranges::sort(weighed, {}, [&](uint32_t place) { return peers_.vertex(place); });
  weighed.erase(std::unique(weighed.begin(), weighed.end()), weighed.end());
  lists = EdgesBefore(evidence_.forward, VerticesAt(peers_, weighed), now_);
  return weighed;
}

void PairWalk::FollowPeers() {
  std::vector<Edges> edges;
  const std::vector<uint32_t> chosen = ChoosePeers(edges);
  const PastLists lists(evidence_.forward, edges, kMostPerPeer, evidence_.num_vertices);
  last_visitor_.clear();
  row_offsets_.assign(1, 0);
  row_places_.clear();
  for (uint32_t row = 0; row < chosen.size(); ++row) {
    const Peer& peer = peers_[chosen[row]];
    const float degree = std::max<uint64_t>(edges[row].degree, 1), root = std::sqrt(degree);
    const float similar = std::pow(peer.cosines / root, 3), chance = peer.chance / degree, recent = peer.recent / root;
    for (auto edge = lists[row].rbegin(); edge != lists[row].rend(); ++edge) {
      const uint32_t place = reached_.Place(edge->neighbor);
      PairFigures& pair = reached_[place];
      if (!IsFirstVisit(last_visitor_, place, row)) {
        pair.peer_repeats += 1;
        continue;
      }
      row_places_.push_back(place);
      pair.peers += 1, pair.paths += peer.shared, pair.item_knn += peer.cosines;
      pair.rp3 += chance, pair.similar += similar;
      if (recent > 0) pair.recent_walk += recent * evidence_.Decay(edge->time, now_, kMediumScale);
    }
    row_offsets_.push_back(row_places_.size());
  }
}

// Writes the source's row as a sum of its peers' rows, by ridge regression and conjugate gradients. Peers that only
// repeat each other then count once, as they do in EASE (Steck, 2019).
void PairWalk::SolveRidge() {
  const size_t rows = row_offsets_.size() - 1;
  if (row_places_.empty()) return;
  const float penalty = static_cast<float>(row_places_.size()) / rows;
  const auto places_of = [&](size_t row) {
    return std::span(row_places_).subspan(row_offsets_[row], row_offsets_[row + 1] - row_offsets_[row]);
  };
  std::vector<float> by_target(reached_.size());
  const auto spread = [&](const std::vector<float>& by_row) {
    std::ranges::fill(by_target, 0);
    for (size_t row = 0; row < rows; ++row) {
      for (const float value = by_row[row]; const uint32_t place : places_of(row)) by_target[place] += value;
    }
  };
  const auto gather = [&](std::vector<float>& by_row) {
    for (size_t row = 0; row < rows; ++row) {
      float sum = 0;
      for (const uint32_t place : places_of(row)) sum += by_target[place];
      by_row[row] = sum;
    }
  };
  const auto dot = [](const auto& a, const auto& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); };

  std::vector<float> weights(rows), rest(rows), product(rows);
  for (uint32_t place = 0; place < reached_.size(); ++place) by_target[place] = reached_[place].own_count > 0;
  gather(rest);
  std::vector<float> direction = rest;
  double error = dot(rest, rest);
  const double negligible = error * 1e-8;
  for (int step = 0; step < kRidgeSteps && error > negligible; ++step) {
    spread(direction);
    gather(product);
    for (size_t row = 0; row < rows; ++row) product[row] += penalty * direction[row];
    const float length = error / dot(direction, product);
    for (size_t row = 0; row < rows; ++row) weights[row] += length * direction[row], rest[row] -= length * product[row];
    const double before = std::exchange(error, dot(rest, rest));
    for (size_t row = 0; row < rows; ++row) direction[row] = rest[row] + error / before * direction[row];
  }
  spread(weights);
  for (uint32_t place = 0; place < reached_.size(); ++place) reached_[place].ridge = by_target[place];
}

// Scores of walks become shares of the highest that a new target has, so that they compare between sources.
void PairWalk::DampPopular() {
  std::vector<uint32_t> places = AllPlaces(reached_.size());
  std::erase_if(places, [&](uint32_t place) { return reached_[place].peers == 0; });
  const std::vector<Edges> edges = EdgesBefore(evidence_.backward, VerticesAt(reached_, places), now_);
  for (size_t i = 0; i < places.size(); ++i) {
    PairFigures& pair = reached_[places[i]];
    const float damping = 1 / std::sqrt(std::max<float>(edges[i].degree, 1));
    pair.item_knn *= damping, pair.rp3 *= damping, pair.peer_repeats /= pair.peers;
  }
  for (const auto figure :
       {&PairFigures::item_knn, &PairFigures::rp3, &PairFigures::similar, &PairFigures::recent_walk}) {
    float of_new = 0, of_all = 0;
    for (const uint32_t place : places) {
      of_all = std::max(of_all, reached_[place].*figure);
      if (reached_[place].own_count == 0) of_new = std::max(of_new, reached_[place].*figure);
    }
    if (of_all == 0) continue;
    for (const uint32_t place : places) reached_[place].*figure /= of_new > 0 ? of_new : of_all;
  }
}

}  // namespace tfcurva
