#include "core/sampling/past.h"

namespace tfcurva {

Search<Time> FirstFrom(Edges list, Time time, uint64_t margin) {
  const __int128 last_before = static_cast<__int128>(time) - margin - 1;
  return {list.first, list.first + list.degree, static_cast<Time>(std::max<__int128>(last_before, kNoTime))};
}

void CutAtTimes(std::span<const Frontier> frontiers, const DrawRule& rule, size_t type_index,
                std::vector<Candidates>& candidates) {
  const EdgeType& timeline = *rule.edge_types[type_index];
  const size_t num_types = rule.edge_types.size();
  const bool hides_timeless = rule.is_forecast && timeline.hides_timeless;
  const bool parts_timeless = timeline.has_timeless && (rule.window > 0 || hides_timeless);
  const auto for_each_list = [&](auto visit) {
    for (size_t batch = 0; batch < frontiers.size(); ++batch) {
      for (size_t row = 0; row < frontiers[batch].vertices.size(); ++row) {
        const size_t entry = row * num_types + type_index;
        if (candidates[batch].edges[entry].degree > 0) visit(candidates[batch], entry, frontiers[batch].times[row]);
      }
    }
  };

  std::vector<Search<Time>> searches;
  for_each_list([&](const Candidates& of_batch, size_t entry, Time time) {
    const Edges list = of_batch.edges[entry];
    searches.push_back(FirstFrom(list, time));
    if (rule.window > 0) searches.push_back(FirstFrom(list, time, rule.window));
    if (parts_timeless) searches.push_back(FirstFrom(list, kNoTime));
  });
  UpperBounds<Time>(*timeline.times, searches);

  auto found = searches.begin();
  for_each_list([&](Candidates& of_batch, size_t entry, Time) {
    Edges& list = of_batch.edges[entry];
    const uint64_t end = (found++)->low;
    uint64_t start = rule.window > 0 ? std::min((found++)->low, end) : list.first;
    if (parts_timeless) {
      const uint64_t first_dated = (found++)->low;
      start = std::max(start, first_dated);
      if (!hides_timeless) {
        of_batch.timeless.resize(of_batch.edges.size());
        of_batch.timeless[entry] = {list.first, first_dated - list.first};
      }
    }
    list = {start, end - start};
  });
}

std::vector<std::vector<float>> DegreesAtTimes(const EdgeType& timeline, std::span<const Frontier> frontiers,
                                               bool is_forecast) {
  std::vector<RowList> lists;
  std::vector<Candidates> candidates(frontiers.size());
  for (size_t batch = 0; batch < frontiers.size(); ++batch) {
    lists.push_back(SourceRows(timeline, frontiers[batch].vertices));
    candidates[batch].edges.resize(frontiers[batch].vertices.size());
  }
  VisitEdges(timeline, lists, [&](size_t batch, uint32_t row, Edges edges) { candidates[batch].edges[row] = edges; });
  lists.clear();
  const DrawRule all{
      .edge_types = {&timeline}, .fanout = kAllNeighbors, .rule = Rule::kUniform, .is_forecast = is_forecast};
  CutAtTimes(frontiers, all, 0, candidates);

  std::vector<std::vector<float>> degrees(frontiers.size());
  for (size_t batch = 0; batch < frontiers.size(); ++batch) {
    for (size_t row = 0; row < frontiers[batch].vertices.size(); ++row) {
      if (timeline.MayLeave(frontiers[batch].vertices[row]))
        degrees[batch].push_back(candidates[batch].edges[row].degree);
    }
  }
  return degrees;
}

std::vector<Time> TimesOfVertices(const Graph& graph, std::span<const Vertex> vertices) {
  std::vector<Time> times(vertices.size(), kNoTime);
  for (const VertexType& type : graph.vertex_types()) {
    if (type.times == nullptr) continue;
    std::vector<uint64_t> rows;
    for (const Vertex vertex : vertices) {
      if (type.Holds(vertex)) rows.push_back(vertex - type.first);
    }
    const std::vector<Time> of_type = type.times->Gather<Time>(rows);
    auto next = of_type.begin();
    for (size_t i = 0; i < vertices.size(); ++i) {
      if (type.Holds(vertices[i])) times[i] = *next++;
    }
  }
  return times;
}

void SetSeedTimes(const Graph& graph, const TimeSpec& spec, std::span<Sample> samples) {
  std::vector<Vertex> seeds;
  for (const Sample& sample : samples) seeds.insert(seeds.end(), sample.seeds.begin(), sample.seeds.end());
  std::vector<Time> times = spec.at_own_time ? TimesOfVertices(graph, seeds) : std::vector(seeds.size(), kNoTime);
  std::ranges::replace(times, kNoTime, spec.as_of);
  auto next = times.begin();
  for (Sample& sample : samples) {
    sample.seed_times.assign(next, next + sample.seeds.size());
    next += sample.seeds.size();
  }
}

}  // namespace tfcurva
