#include "core/curvature/surroundings.h"

#include <cmath>
#include <map>
#include <numeric>

namespace tfcurva {

Cycles Surroundings::Inspect(uint32_t edge) {
  const auto [i, j] = graph_.ends(edge);
  common_.clear();
  std::ranges::set_intersection(graph_.neighbors(i), graph_.neighbors(j), std::back_inserter(common_));
  uint64_t reach[2] = {};
  for (const size_t s : {0, 1}) {
    Side& side = sides_[s];
    side.end = s == 0 ? i : j;
    side.own.clear();
    std::ranges::set_difference(graph_.neighbors(side.end), common_, std::back_inserter(side.own));
    std::erase(side.own, s == 0 ? j : i);
    side.squares.assign(side.own.size(), 0);
    for (const uint32_t vertex : side.own) reach[s] += graph_.degree(vertex);
  }

  const size_t scanned = reach[1] < reach[0], marked = 1 - scanned;
  for (uint32_t place = 0; place < sides_[marked].own.size(); ++place) places_[sides_[marked].own[place]] = place + 1;
  squares_.clear();
  for (uint32_t place = 0; place < sides_[scanned].own.size(); ++place) {
    for (const uint32_t other : graph_.neighbors(sides_[scanned].own[place])) {
      if (places_[other] == 0) continue;
      auto& square = squares_.emplace_back();
      ++sides_[scanned].squares[square[scanned] = place];
      ++sides_[marked].squares[square[marked] = places_[other] - 1];
    }
  }
  for (const uint32_t vertex : sides_[marked].own) places_[vertex] = 0;

  cycles_ = {static_cast<uint32_t>(common_.size())};
  for (Side& side : sides_) {
    side.most = side.squares.empty() ? 0 : std::ranges::max(side.squares);
    cycles_.square_vertices += side.squares.size() - std::ranges::count(side.squares, 0u);
    cycles_.most_squares = std::max(cycles_.most_squares, side.most);
  }
  return cycles_;
}

double Surroundings::Gain(size_t side, uint32_t more_degree, Cycles cycles) const {
  const uint32_t degree = graph_.degree(sides_[side].end), other = graph_.degree(sides_[1 - side].end);
  return Curvature(degree + more_degree, other, cycles) - Curvature(degree, other, cycles_);
}

// From this side's end to a vertex l of the other side, which makes l a common neighbour and opens its squares.
void Surroundings::AddTriangleGroups(size_t s, std::vector<Group>& groups) const {
  const Side &near = sides_[s], &far = sides_[1 - s];
  std::vector<uint32_t> last_squares(far.own.size()), of_the_most(far.own.size());
  for (const auto& square : squares_) {
    last_squares[square[1 - s]] += near.squares[square[s]] == 1;
    of_the_most[square[1 - s]] += near.squares[square[s]] == near.most;
  }
  const uint32_t near_with_most = std::ranges::count(near.squares, near.most);
  const size_t top = std::ranges::max_element(far.squares) - far.squares.begin();
  uint32_t runner_up = 0;
  for (size_t l = 0; l < far.own.size(); ++l) runner_up = std::max(runner_up, l == top ? 0 : far.squares[l]);
  for (size_t l = 0; l < far.own.size(); ++l) {
    const uint32_t near_most = near.most - (near.most > 0 && of_the_most[l] == near_with_most);
    const Cycles after{cycles_.triangles + 1, cycles_.square_vertices - (far.squares[l] > 0) - last_squares[l],
                       std::max(near_most, l == top ? runner_up : far.most)};
    groups.push_back({{&near.end, 1}, {&far.own[l], 1}, 1, Gain(s, 1, after)});
  }
}

// An edge with an end in T changes nothing.
void Surroundings::AddNeutralGroups(std::vector<Group>& groups) {
  const std::span<const uint32_t> sets[] = {sides_[0].own, sides_[1].own, common_};
  const auto mark = [&](bool on) {
    for (uint32_t set = 0; set < 3; ++set) {
      for (const uint32_t vertex : sets[set]) places_[vertex] = on * (set + 1);
    }
  };
  uint64_t present[4] = {};
  mark(true);
  for (const uint32_t vertex : common_) {
    for (const uint32_t other : graph_.neighbors(vertex)) ++present[places_[other]];
  }
  mark(false);
  const uint64_t count = common_.size();
  for (const size_t s : {0, 1})
    groups.push_back({common_, sets[s], 1.0 * (count * sets[s].size() - present[s + 1]), 0});
  groups.push_back({common_, common_, (count * count - count - present[3]) / 2.0, 0});
}

// The gain of an edge between P and Q depends only on the c of its ends.
void Surroundings::AddSquareGroups(std::vector<uint32_t> (&sorted)[2], std::vector<Group>& groups) const {
  std::vector<uint32_t> starts[2];
  for (const size_t s : {0, 1}) {
    const Side& side = sides_[s];
    starts[s].assign(side.most + 3, 0);
    for (const uint32_t squares : side.squares) ++starts[s][squares + 2];
    std::partial_sum(starts[s].begin(), starts[s].end(), starts[s].begin());
    sorted[s].resize(side.own.size());
    for (size_t place = 0; place < side.own.size(); ++place)
      sorted[s][starts[s][side.squares[place] + 1]++] = side.own[place];
  }
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> present;
  for (const auto& square : squares_) ++present[{sides_[0].squares[square[0]], sides_[1].squares[square[1]]}];
  const auto with = [&](size_t s, uint32_t c) {
    return std::span(sorted[s]).subspan(starts[s][c], starts[s][c + 1] - starts[s][c]);
  };
  for (uint32_t p = 0; p <= sides_[0].most; ++p) {
    for (uint32_t q = 0; !with(0, p).empty() && q <= sides_[1].most; ++q) {
      if (with(1, q).empty()) continue;
      const auto found = present.find({p, q});
      const uint64_t absent = with(0, p).size() * with(1, q).size() - (found == present.end() ? 0 : found->second);
      const Cycles after{cycles_.triangles, cycles_.square_vertices + (p == 0) + (q == 0),
                         std::max({cycles_.most_squares, p + 1, q + 1})};
      groups.push_back({with(0, p), with(1, q), 1.0 * absent, Gain(0, 0, after)});
    }
  }
}

std::optional<Pair> Surroundings::Draw(uint32_t edge, double tau, RandomStream& random) {
  Inspect(edge);
  std::vector<Group> groups;
  std::vector<uint32_t> sorted[2];
  for (const size_t side : {0, 1}) AddTriangleGroups(side, groups);
  AddNeutralGroups(groups);
  AddSquareGroups(sorted, groups);
  std::erase_if(groups, [](const Group& group) { return group.absent == 0; });
  if (groups.empty()) return std::nullopt;

  const double best = std::ranges::max(groups, {}, &Group::gain).gain;
  const Group* chosen = nullptr;
  double total = 0;
  for (const Group& group : groups) {  // Each displaces the choice so far with its share.
    const double weight = group.absent * (group.gain == best ? 1 : std::exp(tau * (group.gain - best)));
    if (random.Unit() * (total += weight) < weight) chosen = &group;
  }
  while (true) {
    const uint32_t k = chosen->from[random.Below(chosen->from.size())], l = chosen->to[random.Below(chosen->to.size())];
    if (k != l && graph_.Find(k, l) == SimpleGraph::kNoEdge) return Pair::Of(k, l);
  }
}

}  // namespace tfcurva
