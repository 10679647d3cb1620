#include "core/summaries/summarizer.h"

namespace tfcurva {
namespace {

constexpr uint64_t kLeastQuestionsInPass = 16, kQuestionsPerThread = 1024, kLeastBytesPerThread = 8 * kMiB;

}  // namespace

Summarizer::Summarizer(std::shared_ptr<Graph> graph, std::shared_ptr<Graph> labels, const std::string& steps)
    : graph_(std::move(graph)),
      labels_(std::move(labels)),
      specs_(StepSpec::Parse(steps)),
      steps_(*graph_, labels_.get(), specs_) {}

uint64_t Summarizer::LeastBytes() const {
  return 2 * steps_.Depth() * kLeastQuestionsInPass * steps_.BytesPerQuestion(/*by_fold=*/true);
}

Answers Summarizer::Run(std::vector<Question> questions, SummaryCall call) const {
  CheckBatchLimit(questions.size(), "seeds");
  for (Question& question : questions) {
    question.fold = call.by_fold && question.hidden != kNoVertex ? FoldOf(question.vertex, question.hidden) : kNoFold;
  }
  // Each thread makes passes of its own, which would multiply the reads of far ends that lie on disk.
  const uint64_t useful = std::min(questions.size() / kQuestionsPerThread, call.bytes / kLeastBytesPerThread);
  const unsigned threads = useful > 1 && steps_.HasTargetsInMemory() ? std::min<uint64_t>(useful, NumCores()) : 1;
  call.bytes /= threads * std::max<uint64_t>(steps_.Depth(), 1);
  const Stage stage(graph_->stats().sampling_cpu_nanoseconds, threads);
  return steps_.Run(std::move(questions), call, Stage::workers());
}

}  // namespace tfcurva
