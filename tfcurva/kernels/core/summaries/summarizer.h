// Exact figures of each seed's edges and neighbours, in passes over a store that hold a stated number of bytes.
//
// Where time does not keep a label from its own seed, each seed names what to hide. For an answer, just that is left
// out. For training, its whole fold is: a hub's total less one label would tell that label to a model. Thread safe.
#pragma once

#include "core/summaries/step.h"

namespace tfcurva {

class Summarizer {
 public:
  // `labels` has the same vertices as `graph`, or is null. Throws if the steps do not suit them.
  Summarizer(std::shared_ptr<Graph> graph, std::shared_ptr<Graph> labels, const std::string& steps);
  Summarizer(const Summarizer&) = delete;

  size_t width() const { return steps_.width(); }
  // With less, passes would serve too few seeds to be of use.
  uint64_t LeastBytes() const;

  // Each question's `hidden` is its own vertex, the other end of its pair, or kNoVertex. It sets their folds itself.
  Answers Run(std::vector<Question> questions, SummaryCall call) const;

 private:
  const std::shared_ptr<Graph> graph_, labels_;
  const std::vector<StepSpec> specs_;
  const Steps steps_;
};

}  // namespace tfcurva
