// One step of summaries: the figures of each vertex's edges in one relation, and the means of the next steps' figures
// over the far ends. A list is cut wherever some seed's window begins or ends, and each segment is added up once. So a
// pass reads each edge once, however many seeds ask about its vertex. Thread safe.
#pragma once

#include <list>

#include "core/summaries/edge_values.h"
#include "core/summaries/sight.h"

namespace tfcurva {

// What holds for all steps of one call.
struct SummaryCall {
  bool by_fold;
  uint64_t bytes;                                         // What one step may hold.
  const std::map<size_t, std::vector<GivenEdge>>& given;  // By the number of the step.
};

// The figures of some questions, of which equal ones share a row.
struct Answers {
  std::vector<float> rows;
  std::vector<uint32_t> row_of_question;
};

class Step;

// The steps that start from the same vertices. Their figures lie side by side, each step's before those that follow it.
class Steps {
 public:
  Steps(const Graph& graph, const Graph* labels, const std::vector<StepSpec>& specs);

  size_t width() const { return are_totals_.size(); }
  const std::vector<bool>& are_totals() const { return are_totals_; }
  // How many steps follow each other, at most.
  uint64_t Depth() const;
  uint64_t BytesPerQuestion(bool by_fold) const;
  bool HasTargetsInMemory() const;

  Answers Run(std::vector<Question> questions, const SummaryCall& call, const Workers& workers) const;

 private:
  friend class Step;

  std::list<Step> steps_;
  std::vector<bool> are_totals_;
  bool takes_times_ = false, hides_ = false, hides_targets_ = false;
};

class Step {
 public:
  Step(const Graph& graph, const Graph* labels, const StepSpec& spec);
  Step(const Step&) = delete;

 private:
  friend class Steps;
  class Pass;

  uint64_t BytesPerQuestion(bool by_fold) const;
  // `questions` ascend. The rows of `out` are `stride` apart.
  void Run(std::span<const Question> questions, const SummaryCall& call, float* out, size_t stride) const;
  void AverageNext(std::span<const Question> questions, const Sights& sights, GivenEdges given, const SummaryCall& call,
                   float* out, size_t stride) const;

  const Graph& graph_;  // That of its relation.
  const StepSpec& spec_;
  const EdgeType& relation_;
  const TotalsLayout layout_;
  const EdgeValues values_;
  const Steps next_;
  std::vector<int64_t> windows_ = {kWholePast};
};

// The fold of a labelled pair, whichever way round, or of a labelled vertex, which is both ends.
uint32_t FoldOf(Vertex one, Vertex other);

}  // namespace tfcurva
