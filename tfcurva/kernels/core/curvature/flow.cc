#include "core/curvature/flow.h"

#include "core/base/cancellation.h"

namespace tfcurva {

Flow::Flow(SimpleGraph graph, Workers workers)
    : graph_(std::move(graph)),
      workers_(std::move(workers)),
      cycles_(CountAllCycles(graph_, workers_)),
      stale_(graph_.num_numbers()),
      marked_(graph_.num_vertices()) {
  surroundings_.emplace_back(graph_);
}

double Flow::Formula(uint32_t edge, Cycles cycles) const {
  return Curvature(graph_.degree(graph_.ends(edge).low), graph_.degree(graph_.ends(edge).high), cycles);
}

double Flow::LowerBound(uint32_t edge) const {
  return Formula(edge, stale_[edge] ? Cycles{cycles_[edge].triangles} : cycles_[edge]);
}

double Flow::UpperBound(uint32_t edge) const {
  const auto [i, j] = graph_.ends(edge);
  const uint32_t triangles = cycles_[edge].triangles, own = graph_.degree(i) + graph_.degree(j) - 2 * (triangles + 1);
  return Formula(edge, stale_[edge] ? Cycles{triangles, own, 1} : cycles_[edge]);
}

double Flow::CurvatureOf(uint32_t edge) {
  if (all_stale_) RecountIfCheaper();
  if (stale_[edge]) {
    cycles_[edge] = surroundings_[0].Inspect(edge);
    stale_[edge] = false;
    Requeue(edge);
  }
  return Formula(edge, cycles_[edge]);
}

void Flow::RecountIfCheaper() {
  // A full pass costs each edge several times less than counting on its own.
  constexpr uint64_t kSmallShare = 50;
  if (!all_stale_ && std::ranges::count(stale_, true) * kSmallShare < stale_.size()) return;
  cycles_ = std::vector<Cycles>();
  cycles_ = CountAllCycles(graph_, workers_);
  stale_.assign(stale_.size(), all_stale_ = false);
}

void Flow::Requeue(uint32_t edge) {
  if (lowest_) lowest_->Set(edge, graph_.Has(edge) ? LowerBound(edge) : EdgeQueue::kAbsent);
  if (highest_) highest_->Set(edge, graph_.Has(edge) ? -UpperBound(edge) : EdgeQueue::kAbsent);
}

void Flow::MarkStale(uint32_t edge) {
  stale_[edge] = true;
  Requeue(edge);
}

uint32_t Flow::CountTriangles(Pair pair, int change) {
  const auto us = graph_.neighbors(pair.low), vs = graph_.neighbors(pair.high);
  uint32_t triangles = 0;
  for (size_t u = 0, v = 0; u < us.size() && v < vs.size();) {
    if (us[u] != vs[v]) {
      ++(us[u] < vs[v] ? u : v);
      continue;
    }
    cycles_[graph_.edges(pair.low)[u++]].triangles += change;
    cycles_[graph_.edges(pair.high)[v++]].triangles += change;
    ++triangles;
  }
  return triangles;
}

// An edit of u-v can change only the edges at u or v, and those between a neighbour of each.
void Flow::MarkAround(Pair pair) {
  uint32_t ends[] = {pair.low, pair.high};
  uint64_t reach[2] = {};
  for (const size_t side : {0, 1}) {
    for (const uint32_t edge : graph_.edges(ends[side])) MarkStale(edge);
    for (const uint32_t vertex : graph_.neighbors(ends[side])) reach[side] += graph_.degree(vertex);
  }
  if (reach[1] < reach[0]) std::swap(ends[0], ends[1]);
  for (const uint32_t vertex : graph_.neighbors(ends[1])) marked_[vertex] = vertex != ends[0];
  for (const uint32_t vertex : graph_.neighbors(ends[0])) {
    const auto others = graph_.neighbors(vertex);
    for (size_t place = 0; vertex != ends[1] && place < others.size(); ++place) {
      if (marked_[others[place]]) MarkStale(graph_.edges(vertex)[place]);
    }
  }
  for (const uint32_t vertex : graph_.neighbors(ends[1])) marked_[vertex] = false;
}

uint32_t Flow::Add(Pair pair) {
  cycles_.push_back({CountTriangles(pair, 1)});
  stale_.push_back(true);
  const uint32_t edge = graph_.Add(pair);
  MarkAround(pair);
  return edge;
}

void Flow::Remove(uint32_t edge) {
  graph_.Remove(edge);
  CountTriangles(graph_.ends(edge), -1);
  Requeue(edge);
  MarkAround(graph_.ends(edge));
}

void Flow::RemoveAll(std::span<const uint32_t> edges) {
  graph_.RemoveAll(edges);
  all_stale_ |= !edges.empty();
}

// There is none only if the two ends and their neighbours form a clique.
bool Flow::HasCandidate(uint32_t edge) const {
  const auto [i, j] = graph_.ends(edge);
  if (std::max(graph_.degree(i), graph_.degree(j)) > cycles_[edge].triangles + 1) return true;
  return std::ranges::any_of(graph_.edges(i),
                             [&](uint32_t other) { return cycles_[other].triangles < cycles_[edge].triangles; });
}

std::vector<uint32_t> Flow::TakeLowest(uint64_t count) {
  std::vector<uint32_t> taken, set_aside;
  for (uint32_t edge; taken.size() < count && (edge = lowest_->Top()) != SimpleGraph::kNoEdge;) {
    const auto [i, j] = graph_.ends(edge);
    const bool is_free = !marked_[i] && !marked_[j];
    if (is_free && stale_[edge]) {
      CurvatureOf(edge);
      continue;
    }
    lowest_->Set(edge, EdgeQueue::kAbsent);
    if (is_free && !HasCandidate(edge)) continue;  // An edit that gives it one also puts it back.
    set_aside.push_back(edge);
    if (!is_free) continue;
    taken.push_back(edge);
    marked_[i] = marked_[j] = true;
  }
  for (const uint32_t edge : taken) marked_[graph_.ends(edge).low] = marked_[graph_.ends(edge).high] = false;
  for (const uint32_t edge : set_aside) lowest_->Set(edge, LowerBound(edge));
  return taken;
}

bool Flow::RemoveHighest(double bound, uint32_t first_spared) {
  std::vector<uint32_t> spared;
  bool removed = false;
  for (uint32_t edge; !removed && (edge = highest_->Top()) != SimpleGraph::kNoEdge && -highest_->key(edge) > bound;) {
    if (edge >= first_spared) {
      highest_->Set(spared.emplace_back(edge), EdgeQueue::kAbsent);
    } else if (stale_[edge]) {
      CurvatureOf(edge);
    } else {
      Remove(edge);
      removed = true;
    }
  }
  for (const uint32_t edge : spared) Requeue(edge);
  return removed;
}

uint64_t Flow::Run(const FlowOptions& options) {
  if (options.loops == 0) return 0;
  if (all_stale_) RecountIfCheaper();
  const auto key = [&](auto bound) {
    return [&, bound](uint32_t e) { return graph_.Has(e) ? bound(e) : EdgeQueue::kAbsent; };
  };
  lowest_.emplace(graph_, key([&](uint32_t edge) { return LowerBound(edge); }));
  if (options.removal_bound) highest_.emplace(graph_, key([&](uint32_t edge) { return -UpperBound(edge); }));
  while (surroundings_.size() < std::min<uint64_t>(workers_.threads(), options.batch))
    surroundings_.emplace_back(graph_);

  uint64_t loop = 0;
  while (loop < options.loops) {
    CheckCancelled();
    const std::vector<uint32_t> edges = TakeLowest(std::min(options.batch, options.loops - loop));
    std::vector<std::optional<Pair>> drawn(edges.size());
    const size_t threads = std::min(surroundings_.size(), edges.size());
    workers_.Run(threads, [&](size_t thread) {
      for (size_t i = thread; i < edges.size(); i += threads) {
        RandomStream random(Derive(options.seed, loop + i));
        drawn[i] = surroundings_[thread].Draw(edges[i], options.tau, random);
      }
    });
    const uint32_t first_new = graph_.num_numbers();
    for (const auto& pair : drawn) {
      if (pair && graph_.Find(pair->low, pair->high) == SimpleGraph::kNoEdge) Add(*pair);
    }
    const size_t loops = std::max<size_t>(edges.size(), 1);
    size_t removed = 0;
    while (highest_ && removed < loops && RemoveHighest(*options.removal_bound, first_new)) ++removed;
    if (edges.empty() && removed == 0) break;
    loop += loops;
  }
  lowest_.reset();
  highest_.reset();
  return loop;
}

}  // namespace tfcurva
