#include "core/summaries/sight.h"

#include <ranges>

#include "core/sampling/hidden_edges.h"
#include "core/sampling/past.h"
#include "core/summaries/row_range.h"

namespace tfcurva {
namespace {

constexpr uint64_t kUsualBytesOfTimes = 8 * kMiB;

}  // namespace

Sights::Sights(const Graph& graph, const EdgeType& relation, const StepSpec& step, std::span<const int64_t> windows,
               std::span<const Question> questions, GivenEdges given, bool finds_gaps, uint64_t bytes)
    : relation_(relation), step_(step), windows_(windows), questions_(questions), given_(given) {
  std::vector<Vertex> vertices(questions.size());
  std::ranges::transform(questions, vertices.begin(), &Question::vertex);
  const std::vector<Edges> lists = EdgesOf(relation, vertices);
  for (size_t i = 0; i < lists.size(); ++i) {
    const uint64_t end = ends_.emplace_back(lists[i].first + lists[i].degree);
    starts_.push_back(!relation.times && HidesTimeless(questions[i]) ? end : lists[i].first);
    starts_.insert(starts_.end(), windows.size() - 1, end);
  }
  latest_times_.resize(std::ranges::count(windows, kLatestTime) * questions.size(), kNoTime);
  for (size_t first = 0, end = 0; relation.times && first < lists.size(); first = end) {
    const uint64_t last_row = lists[first].first + std::min(bytes, kUsualBytesOfTimes) / sizeof(Time);
    while (end < lists.size() && (vertices[end] == vertices[first] || ends_[end] <= last_row)) ++end;
    CutAtTimes(first, end);
  }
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

void Sights::CutAtTimes(size_t first, size_t end) {
  // On disk, each step of a search would be a read of its own.
  constexpr uint64_t kVisitsOfSearches = 256;
  const Column& column = *relation_.times;
  const uint64_t first_row = start(first, 0), end_row = *std::max_element(&ends_[first], &ends_[end - 1] + 1);
  std::optional<RowRange> held;
  const bool is_one_hub = (end_row - first_row) * sizeof(Time) > kUsualBytesOfTimes;
  if (!column.IsResident() && !is_one_hub &&
      RowRange::Suits(column, first_row, end_row, kVisitsOfSearches * (end - first))) {
    held.emplace(column, first_row, end_row);
  }
  const auto search_each = [&](auto search_of, auto take) {
    std::vector<Search<Time>> searches;
    for (size_t i = first; i < end; ++i) searches.push_back(search_of(i));
    if (!held) UpperBounds<Time>(column, searches);
    for (size_t i = first; i < end; ++i) {
      const Search<Time>& search = searches[i - first];
      const auto is_earlier = [&](uint64_t row) { return Load<Time>((*held)[row]) <= search.target; };
      const auto rows = std::views::iota(search.low, search.high);
      take(i, search.low + (std::ranges::partition_point(rows, is_earlier) - rows.begin()));
    }
  };
  const auto seen = [&](size_t i) { return Edges{start(i, 0), ends_[i] - start(i, 0)}; };

  search_each([&](size_t i) { return FirstFrom(seen(i), Limit(questions_[i])); },
              [&](size_t i, uint64_t row) { ends_[i] = row; });
  if (relation_.has_timeless) {
    search_each(
        [&](size_t i) { return FirstFrom(HidesTimeless(questions_[i]) ? seen(i) : Edges{start(i, 0)}, kNoTime); },
        [&](size_t i, uint64_t row) { starts_[i * windows_.size()] = row; });
  }
  if (!latest_times_.empty()) {
    std::vector<uint64_t> last_rows;
    for (size_t i = first; i < end; ++i) {
      last_rows.push_back(held || seen(i).degree == 0 ? kNoRow : ends_[i] - 1);
      if (held && seen(i).degree > 0) latest_times_[i] = Load<Time>((*held)[ends_[i] - 1]);
    }
    VisitRows(column, last_rows, [&](size_t i, const char* time) { latest_times_[first + i] = Load<Time>(time); });
    for (size_t i = first; i < end && !given_.empty(); ++i) {
      for (const size_t edge : Given(i, 0)) latest_times_[i] = std::max(latest_times_[i], given_[edge].time);
    }
  }
  for (size_t window = 1; window < windows_.size(); ++window) {
    search_each(
        [&](size_t i) {
          return windows_[window] == kLatestTime ? FirstFrom(seen(i), latest_times_[i])
                                                 : FirstFrom(seen(i), Limit(questions_[i]), windows_[window]);
        },
        [&](size_t i, uint64_t row) { starts_[i * windows_.size() + window] = row; });
  }
}

std::vector<size_t> Sights::Given(size_t question, size_t window) const {
  const Question& asked = questions_[question];
  const int64_t length = windows_[window];
  const auto is_seen = [&](Time time) {
    if (!step_.by_time || time == kNoTime) return length == kWholePast && !HidesTimeless(asked);
    if (time >= Limit(asked)) return false;
    if (length == kLatestTime) return time == latest_times_[question];
    return length == kWholePast || static_cast<__int128>(time) + length >= Limit(asked);
  };
  std::vector<size_t> places;
  for (const GivenEdge& edge : std::ranges::equal_range(given_, asked.vertex, {}, &GivenEdge::source)) {
    if (is_seen(edge.time)) places.push_back(&edge - given_.data());
  }
  return places;
}

}  // namespace tfcurva
