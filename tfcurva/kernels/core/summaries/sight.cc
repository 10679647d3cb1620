#include "core/summaries/sight.h"

#include "core/sampling/hidden_edges.h"
#include "core/sampling/past.h"

namespace tfcurva {

Sights::Sights(const Graph& graph, const EdgeType& relation, const StepSpec& step, std::span<const int64_t> windows,
               std::span<const Question> questions, GivenEdges given, bool finds_gaps)
    : relation_(relation), step_(step), windows_(windows), questions_(questions), given_(given) {
  std::vector<Vertex> vertices(questions.size());
  std::ranges::transform(questions, vertices.begin(), &Question::vertex);
  const std::vector<Edges> lists = EdgesOf(relation, vertices);
  for (size_t i = 0; i < lists.size(); ++i) {
    const uint64_t end = ends_.emplace_back(lists[i].first + lists[i].degree);
    starts_.push_back(!relation.times && HidesTimeless(questions[i]) ? end : lists[i].first);
    starts_.insert(starts_.end(), windows.size() - 1, end);
  }
  if (relation.times) CutAtTimes(lists);
  if (!finds_gaps) return;

  std::vector<Arc> arcs;
  for (uint32_t i = 0; i < questions.size(); ++i) {
    gaps_.push_back({ends_[i], 0});
    if (questions[i].hidden != kNoVertex) arcs.push_back({0, i, questions[i].vertex, questions[i].hidden});
  }
  std::vector<HiddenEdges> hidden, *const into = &hidden;
  FindHiddenEdges(graph, relation.number, arcs, {&into, 1});
  for (const HiddenEdges& one : hidden) gaps_[one.row] = one.edges;
}

Time Sights::Limit(const Question& question) const {
  if (question.time <= step_.after || question.time < kNoTime + step_.delay) return kNoTime;
  return question.time - step_.delay;
}

bool Sights::HidesTimeless(const Question& question) const {
  if (!step_.by_time) return false;
  return (step_.is_forecast && relation_.hides_timeless) || step_.delay > 0 || Limit(question) == kNoTime;
}

void Sights::CutAtTimes(std::span<const Edges> lists) {
  const auto search_each = [&](auto search_of, auto take) {
    std::vector<Search<Time>> searches(lists.size());
    for (size_t i = 0; i < lists.size(); ++i) searches[i] = search_of(i);
    UpperBounds<Time>(*relation_.times, searches);
    for (size_t i = 0; i < lists.size(); ++i) take(i, searches[i].low);
  };
  const auto seen = [&](size_t i) { return Edges{start(i, 0), ends_[i] - start(i, 0)}; };

  search_each([&](size_t i) { return FirstFrom(lists[i], Limit(questions_[i])); },
              [&](size_t i, uint64_t row) { ends_[i] = row; });
  if (relation_.has_timeless) {
    search_each(
        [&](size_t i) { return FirstFrom(HidesTimeless(questions_[i]) ? seen(i) : Edges{start(i, 0)}, kNoTime); },
        [&](size_t i, uint64_t row) { starts_[i * windows_.size()] = row; });
  }
  for (size_t window = 1; window < windows_.size(); ++window) {
    const bool is_latest = windows_[window] == kLatestTime;
    if (is_latest) FindLatestTimes();
    search_each(
        [&](size_t i) {
          return is_latest ? FirstFrom(seen(i), latest_times_[i])
                           : FirstFrom(seen(i), Limit(questions_[i]), windows_[window]);
        },
        [&](size_t i, uint64_t row) { starts_[i * windows_.size() + window] = row; });
  }
}

void Sights::FindLatestTimes() {
  RowList last_edges;
  for (size_t i = 0; i < questions_.size(); ++i) {
    if (ends_[i] > start(i, 0)) last_edges.Add(ends_[i] - 1, i);
  }
  latest_times_.assign(questions_.size(), kNoTime);
  relation_.times->Visit({&last_edges, 1}, [&](size_t, size_t i, const char* bytes) {
    latest_times_[last_edges.slot(i)] = Load<Time>(bytes);
  });
  for (size_t i = 0; i < questions_.size() && !given_.empty(); ++i) {
    for (const size_t edge : Given(i, 0)) latest_times_[i] = std::max(latest_times_[i], given_[edge].time);
  }
}

std::vector<size_t> Sights::Given(size_t question, size_t window) const {
  const Question& asked = questions_[question];
  const int64_t length = windows_[window];
  const auto is_seen = [&](Time time) {
    if (!step_.by_time || time == kNoTime) return length == kWholePast && !HidesTimeless(asked);
    if (time >= Limit(asked)) return false;
    if (length == kLatestTime) return latest_times_.empty() || time == latest_times_[question];
    return length == kWholePast || static_cast<__int128>(time) + length >= Limit(asked);
  };
  std::vector<size_t> places;
  for (const GivenEdge& edge : std::ranges::equal_range(given_, asked.vertex, {}, &GivenEdge::source)) {
    if (is_seen(edge.time)) places.push_back(&edge - given_.data());
  }
  return places;
}

}  // namespace tfcurva
