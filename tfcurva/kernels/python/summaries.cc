// Summaries for NumPy.
#include "core/base/error.h"
#include "core/summaries/summarizer.h"
#include "python/arrays.h"

namespace tfcurva {
namespace {

using GivenTuple = std::tuple<size_t, Vertex, Vertex, Time, std::vector<std::vector<float>>>;

// Returns the distinct rows, and the row of each seed. A `hidden` of -1 hides nothing.
py::tuple Summarize(const Summarizer& summarizer, const Input<int64_t>& positions, const Input<int64_t>& times,
                    const Input<int64_t>& hidden, bool by_fold, uint64_t bytes, std::vector<GivenTuple> given) {
  const size_t count = positions.size();
  if (Span(times).size() != count || Span(hidden).size() != count) {
    Fail(Fault::kArgument, "Each seed needs a position, a time and what to hide.");
  }
  std::vector<Question> questions(count);
  for (size_t i = 0; i < count; ++i) {
    questions[i] = {static_cast<Vertex>(Span(positions)[i]), Span(times)[i], static_cast<Vertex>(Span(hidden)[i]), 0};
  }
  std::map<size_t, std::vector<GivenEdge>> by_step;
  for (auto& [step, source, target, time, values] : given) {
    by_step[step].push_back({source, target, time, std::move(values)});
  }
  for (auto& [step, edges] : by_step) {
    std::ranges::stable_sort(edges, {},
                             [](const GivenEdge& one) { return std::tuple(one.source, one.time, one.target); });
  }
  const auto run = [&] { return summarizer.Run(std::move(questions), {by_fold, bytes, by_step}); };
  constexpr size_t kMostInAnInstant = 64;
  Answers answers = count > kMostInAnInstant ? Interruptibly(run) : WithoutGil(run);
  const size_t num_rows = answers.rows.size() / std::max<size_t>(summarizer.width(), 1);
  return py::make_tuple(Adopted(std::move(answers.rows), {num_rows, summarizer.width()}),
                        Adopted(std::move(answers.row_of_question), {count}));
}

}  // namespace

void DefineSummaries(py::module_& module) {
  py::class_<Summarizer>(module, "Summarizer")
      .def(py::init<std::shared_ptr<Graph>, std::shared_ptr<Graph>, const std::string&>())
      .def("least_bytes", &Summarizer::LeastBytes)
      .def("run", Summarize);
}

}  // namespace tfcurva
