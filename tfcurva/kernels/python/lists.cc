// Lists of targets for NumPy: shortlists with their figures, and the best by the product of rows.
#include "core/dense/top_scores.h"
#include "core/summaries/shortlists.h"
#include "python/arrays.h"

namespace tfcurva {
namespace {

using TwoArrays = std::pair<Input<int64_t>, Input<int64_t>>;

Ragged AsRagged(const TwoArrays& lists) { return {Span(lists.first), Span(lists.second)}; }

std::vector<PastEdge> AsEdges(const std::vector<std::pair<Time, Vertex>>& edges) {
  std::vector<PastEdge> past;
  for (const auto& [time, neighbor] : edges) past.push_back({neighbor, time});
  return past;
}

py::tuple Shortlist(const Shortlister& shortlister, const Input<int64_t>& sources, const Input<int64_t>& times,
                    const TwoArrays& given, const TwoArrays& left_out, const TwoArrays& popular,
                    const Input<bool>& is_candidate, size_t count, const std::vector<std::pair<Time, Vertex>>& history,
                    const std::vector<std::pair<Time, Vertex>>& history_back) {
  for (const auto* edges : {&history, &history_back}) {
    for (const auto& [time, neighbor] : *edges) {
      if (neighbor >= Span(is_candidate).size())
        Fail(Fault::kArgument, "There is no vertex at position ", neighbor, ".");
    }
  }
  const ShortlistCall call{Span(sources),      Span(times), AsRagged(given),  AsRagged(left_out),   AsRagged(popular),
                           Span(is_candidate), count,       AsEdges(history), AsEdges(history_back)};
  Shortlists lists = WithoutGil([&] { return shortlister.Run(call); });
  const size_t rows = lists.targets.size();
  return py::make_tuple(ToNumpy(lists.offsets), ToNumpy(lists.targets),
                        Adopted(std::move(lists.figures), {rows, Shortlister::Names().size()}));
}

py::tuple KnownTargets(const Shortlister& shortlister, const Input<int64_t>& sources, const Input<int64_t>& times) {
  const Shortlists lists = WithoutGil([&] { return shortlister.Known(Span(sources), Span(times)); });
  return py::make_tuple(ToNumpy(lists.offsets), ToNumpy(lists.targets));
}

class HeldTopScores {
 public:
  HeldTopScores(TwoArrays left_out, uint32_t k)
      : left_out_(std::move(left_out)), sources_(AsRagged(left_out_).size()), k_(k), top_(AsRagged(left_out_), k) {}

  void AddProducts(const Input<float>& queries, const Input<float>& rows, const Input<int64_t>& targets) {
    const int64_t width = rows.ndim() == 2 ? rows.shape(1) : 0;
    CheckShape(queries, sources_, width);
    CheckShape(rows, targets.size(), width);
    const py::gil_scoped_release release;
    constexpr int64_t kSourcesPerThread = 64;
    std::atomic<uint64_t> nanoseconds;
    const Stage stage(nanoseconds, std::clamp<int64_t>(sources_ / kSourcesPerThread, 1, NumCores()));
    top_.AddProducts(queries.data(), rows.data(), width, Span(targets), Stage::workers());
  }

  void AddScores(const Input<float>& scores, const Input<int64_t>& targets) {
    CheckShape(scores, sources_, targets.size());
    WithoutGil([&] { top_.AddScores(scores.data(), Span(targets)); });
  }

  py::tuple Best() {
    Input<float> scores({sources_, k_});
    Input<int64_t> targets({sources_, k_});
    top_.Write(scores.mutable_data(), targets.mutable_data());
    return py::make_tuple(scores, targets);
  }

 private:
  static void CheckShape(const Input<float>& matrix, int64_t rows, int64_t columns) {
    if (matrix.ndim() != 2 || matrix.shape(0) != rows || matrix.shape(1) != columns) {
      Fail(Fault::kArgument, "Expected a matrix of ", rows, " by ", columns, ".");
    }
  }

  const TwoArrays left_out_;
  const int64_t sources_, k_;
  TopScores top_;
};

}  // namespace

void DefineLists(py::module_& module) {
  module.attr("PAIR_FIGURES") = Shortlister::Names();
  py::class_<Shortlister>(module, "Shortlister")
      .def(py::init<std::shared_ptr<Graph>, bool, double>())
      .def("run", Shortlist)
      .def("known", KnownTargets);
  py::class_<HeldTopScores>(module, "TopScores")
      .def(py::init<TwoArrays, uint32_t>())
      .def("add_products", &HeldTopScores::AddProducts)
      .def("add_scores", &HeldTopScores::AddScores)
      .def("best", &HeldTopScores::Best);
}

}  // namespace tfcurva
