#include "core/summaries/shortlists.h"

#include "core/base/cancellation.h"

namespace tfcurva {
namespace {

constexpr int64_t kSourcesPerTask = 16;
constexpr float PairFigures::* kNominating[] = {
    &PairFigures::own_slow,    &PairFigures::own_fast,   &PairFigures::back_count, &PairFigures::common_neighbors,
    &PairFigures::adamic_adar, &PairFigures::paths,      &PairFigures::item_knn,   &PairFigures::rp3,
    &PairFigures::ridge,       &PairFigures::recent_walk};

const EdgeType& TimelineOf(const Graph& graph, int64_t number) { return *graph.SelectEdgeTypes({&number, 1}, true)[0]; }

// The places in `reached` of the source's targets, by ascending vertex.
std::vector<uint32_t> Nominate(const ShortlistCall& call, size_t index, VertexTable<PairFigures>& reached) {
  const std::span<const int64_t> left_out = call.left_out[index];
  const auto is_open = [&](int64_t target) {
    return call.is_candidate[target] && !std::ranges::binary_search(left_out, target);
  };
  std::vector<uint32_t> open, chosen, some;
  for (uint32_t place = 0; place < reached.size() && call.count > 0; ++place) {
    if (is_open(reached.vertex(place))) open.push_back(place);
  }
  for (const auto figure : kNominating) {
    some.clear();
    std::ranges::copy_if(open, std::back_inserter(some), [&](uint32_t place) { return reached[place].*figure > 0; });
    KeepHighest(some, call.count, reached, [&](uint32_t place) { return reached[place].*figure; });
    chosen.insert(chosen.end(), some.begin(), some.end());
  }
  for (int64_t list = 0; list < call.popular.size(); ++list) {
    const size_t end = chosen.size() + call.count;
    for (auto target = call.popular[list].begin(); target != call.popular[list].end() && chosen.size() < end;
         ++target) {
      if (is_open(*target)) chosen.push_back(reached.Place(*target));
    }
  }
  for (const int64_t target : call.given[index]) chosen.push_back(reached.Place(target));
  std::ranges::sort(chosen, {}, [&](uint32_t place) { return reached.vertex(place); });
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  return chosen;
}

float FreshnessOfLast(const Evidence& evidence, std::span<const PastEdge> edges, Time now) {
  return edges.empty() ? 0 : evidence.Freshness(edges.back().time, now);
}

}  // namespace

Shortlister::Shortlister(std::shared_ptr<Graph> graph, bool joins_equals, double span)
    : graph_(std::move(graph)),
      evidence_{TimelineOf(*graph_, 0), TimelineOf(*graph_, 1), graph_->num_vertices(), joins_equals,
                std::max(span, 1.0)} {}

std::vector<std::string> Shortlister::Names() {
#define TFCURVA_NAME(name) #name,
  return {TFCURVA_PAIR_FIGURES(TFCURVA_NAME) "target_count",
          "target_slow",
          "target_medium",
          "target_fast",
          "target_latest",
          "target_leaving",
          "source_count",
          "source_medium",
          "source_latest",
          "source_arriving"};
#undef TFCURVA_NAME
}

void Shortlister::CheckVertices(std::span<const int64_t> vertices) const {
  for (const Vertex vertex : vertices) {
    if (vertex >= evidence_.num_vertices) Fail(Fault::kArgument, "There is no vertex at position ", vertex, ".");
  }
}

void Shortlister::Add(const ShortlistCall& call, size_t index, PairWalk& walk, Shortlists& lists) const {
  const auto& [forward, backward, num_vertices, joins_equals, span] = evidence_;
  const Vertex source = call.sources[index];
  const Time now = call.times[index];
  const bool is_new = call.sources[index] < 0;
  const Edges leaving = EdgesBefore(forward, {&source, 1}, now)[0];
  const Edges arriving = joins_equals ? EdgesBefore(backward, {&source, 1}, now)[0] : Edges{};
  const PastLists stored(forward, {&leaving, 1}, PairWalk::kMostOwn, num_vertices);
  const PastLists stored_back(backward, {&arriving, 1}, PairWalk::kMostOwn, num_vertices);
  const auto latest = [](std::span<const PastEdge> edges) {
    return edges.last(std::min(edges.size(), PairWalk::kMostOwn));
  };
  const std::span<const PastEdge> own = is_new ? latest(call.history) : stored[0];
  walk.Run(source, is_new, now, own, is_new ? latest(call.history_back) : stored_back[0]);

  const std::vector<uint32_t> places = Nominate(call, index, walk.reached());
  std::vector<Vertex> targets;
  for (const uint32_t place : places) targets.push_back(walk.reached().vertex(place));
  const std::vector<Edges> to_targets = EdgesBefore(backward, targets, now),
                           from_targets = EdgesBefore(forward, targets, now);
  std::array<std::vector<Edges>, Evidence::kShares.size()> older;
  for (size_t scale = 0; scale < older.size(); ++scale) {
    older[scale] = CutBefore(backward, to_targets, now, span * Evidence::kShares[scale]);
  }
  const PastLists last_edges(backward, to_targets, backward.times ? 1 : 0, num_vertices);
  float source_medium = 0;
  for (const PastEdge& edge : own) source_medium += evidence_.Decay(edge.time, now, 1);
  const float of_source[] = {static_cast<float>(is_new ? call.history.size() : leaving.degree), source_medium,
                             FreshnessOfLast(evidence_, own, now),
                             static_cast<float>(is_new ? call.history_back.size() : arriving.degree)};

  std::vector<float>& figures = lists.figures;
  for (size_t i = 0; i < targets.size(); ++i) {
    const PairFigures& pair = walk.reached()[places[i]];
#define TFCURVA_VALUE(name) pair.name,
    figures.insert(figures.end(), {TFCURVA_PAIR_FIGURES(TFCURVA_VALUE)});
#undef TFCURVA_VALUE
    figures.push_back(to_targets[i].degree);
    for (const std::vector<Edges>& before : older) figures.push_back(to_targets[i].degree - before[i].degree);
    figures.push_back(FreshnessOfLast(evidence_, last_edges[i], now));
    figures.push_back(from_targets[i].degree);
    figures.insert(figures.end(), std::begin(of_source), std::end(of_source));
  }
  lists.targets.insert(lists.targets.end(), targets.begin(), targets.end());
  lists.offsets.push_back(lists.targets.size());
}

Shortlists Shortlister::Run(const ShortlistCall& call) const {
  const int64_t count = call.sources.size();
  if (std::ssize(call.times) != count || call.given.size() != count || call.left_out.size() != count ||
      call.is_candidate.size() != evidence_.num_vertices) {
    Fail(Fault::kArgument, "Each source needs a time and two lists, and each vertex a mark.");
  }
  for (const Ragged& lists : {call.given, call.popular}) {
    for (int64_t list = 0; list < lists.size(); ++list) CheckVertices(lists[list]);
  }
  std::vector<Shortlists> parts((count + kSourcesPerTask - 1) / kSourcesPerTask);
  const Stage stage(graph_->stats().sampling_cpu_nanoseconds, std::clamp<size_t>(parts.size(), 1, NumCores()));
  const Workers& workers = Stage::workers();
  std::atomic<size_t> next = 0;
  workers.Run(workers.threads(), [&](int64_t) {
    const Stage alone(graph_->stats().sampling_cpu_nanoseconds);
    PairWalk walk(evidence_);
    for (size_t part; (part = next++) < parts.size();) {
      CheckCancelled();
      const int64_t end = std::min<int64_t>((part + 1) * kSourcesPerTask, count);
      for (int64_t index = part * kSourcesPerTask; index < end; ++index) Add(call, index, walk, parts[part]);
    }
  });

  Shortlists all;
  size_t values = 0;
  for (const Shortlists& part : parts) values += part.figures.size();
  all.figures.reserve(values);
  for (const Shortlists& part : parts) {
    for (size_t i = 1; i < part.offsets.size(); ++i) all.offsets.push_back(all.targets.size() + part.offsets[i]);
    all.targets.insert(all.targets.end(), part.targets.begin(), part.targets.end());
    all.figures.insert(all.figures.end(), part.figures.begin(), part.figures.end());
  }
  return all;
}

Shortlists Shortlister::Known(std::span<const int64_t> sources, std::span<const Time> times) const {
  if (times.size() != sources.size()) Fail(Fault::kArgument, "Each source needs a time.");
  Shortlists known;
  for (size_t i = 0; i < sources.size(); ++i) {
    const Vertex source = sources[i];
    const PastLists list(evidence_.forward, EdgesBefore(evidence_.forward, {&source, 1}, times[i]), UINT64_MAX,
                         evidence_.num_vertices);
    for (const PastEdge& edge : list[0]) known.targets.push_back(edge.neighbor);
    known.offsets.push_back(known.targets.size());
  }
  return known;
}

}  // namespace tfcurva
