// Which of a vertex's edges each seed sees in one step: where its windows begin, where its past ends, and what it
// hides.
#pragma once

#include "core/graph/edges.h"
#include "core/summaries/steps.h"

namespace tfcurva {

inline constexpr Vertex kNoVertex = UINT64_MAX;
inline constexpr uint32_t kFolds = 10, kNoFold = kFolds;

// A vertex as one seed sees it.
struct Question {
  Vertex vertex;
  Time time;
  Vertex hidden;  // The far end that a step with a `hiding` leaves out.
  uint32_t fold;  // Or the fold that it leaves out.

  auto operator<=>(const Question&) const = default;
};

// An edge that the store lacks, to or from a vertex that it lacks.
struct GivenEdge {
  Vertex source, target;
  Time time;
  std::vector<std::vector<float>> values;  // Each input's places. They are empty where the store has the value.
};

// A step's given edges, by source, time and target.
using GivenEdges = std::span<const GivenEdge>;

class Sights {
 public:
  // `windows` begins with kWholePast. With `finds_gaps`, the edges to each question's `hidden` are found. It may
  // hold so many `bytes` of the edges' times at once.
  Sights(const Graph& graph, const EdgeType& relation, const StepSpec& step, std::span<const int64_t> windows,
         std::span<const Question> questions, GivenEdges given, bool finds_gaps, uint64_t bytes);

  // These are rows of the relation. A window holds those from its start to the end, less the gap.
  uint64_t start(size_t question, size_t window) const { return starts_[question * windows_.size() + window]; }
  uint64_t end(size_t question) const { return ends_[question]; }
  Edges gap(size_t question) const { return gaps_.empty() ? Edges{ends_[question], 0} : gaps_[question]; }

  // The places of the given edges in a window.
  std::vector<size_t> Given(size_t question, size_t window) const;

 private:
  // The time before which a question's edges lie. It is kNoTime if it may see none.
  Time Limit(const Question& question) const;
  bool HidesTimeless(const Question& question) const;
  // For the questions from `first` to before `end`, whose lists are still whole.
  void CutAtTimes(size_t first, size_t end);

  const EdgeType& relation_;
  const StepSpec& step_;
  const std::span<const int64_t> windows_;
  const std::span<const Question> questions_;
  const GivenEdges given_;
  std::vector<uint64_t> starts_, ends_;
  std::vector<Edges> gaps_;
  std::vector<Time> latest_times_;
};

}  // namespace tfcurva
