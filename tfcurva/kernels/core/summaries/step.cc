#include "core/summaries/step.h"

#include <numeric>

#include "core/base/cancellation.h"
#include "core/base/error.h"
#include "core/base/random.h"
#include "core/summaries/row_range.h"

namespace tfcurva {
namespace {

// Where no larger piece saves a pass, this many edges make long enough reads.
constexpr uint64_t kEdgesInUsualPiece = 1 << 19;
constexpr uint64_t kIndexBytesPerQuestion = 192;

const Graph& GraphOfStep(const Graph& graph, const Graph* labels, const StepSpec& spec) {
  if (spec.of_labels && labels == nullptr) Fail(Fault::kArgument, "The summaries take labels, but none were given.");
  return spec.of_labels ? *labels : graph;
}

uint64_t HowManyFit(uint64_t bytes, uint64_t each) { return std::clamp<uint64_t>(bytes / each, 1, kMaxSlots); }

// Leaves those of the `added` edges that would be among the latest `most`, if they joined the `stored` ones.
void KeepAmongLatest(const EdgeType& relation, Edges stored, GivenEdges given, uint64_t most,
                     std::vector<size_t>& added) {
  if (added.empty() || relation.times == nullptr || stored.degree + added.size() <= most) return;
  std::vector<uint64_t> rows(std::min(stored.degree, most));
  std::iota(rows.begin(), rows.end(), stored.first + stored.degree - rows.size());
  const std::vector<Time> times = relation.times->Gather<Time>(rows);
  for (; !added.empty(); added.erase(added.begin())) {
    const uint64_t later = times.end() - std::ranges::upper_bound(times, given[added.front()].time);
    if (later + added.size() <= most) return;
  }
}

}  // namespace

uint32_t FoldOf(Vertex one, Vertex other) { return Derive(std::min(one, other), std::max(one, other)) % kFolds; }

// Adds up the segments of some questions' lists, and then answers each question from those.
class Step::Pass {
 public:
  Pass(const Step& step, std::span<const Question> questions, const Sights& sights, GivenEdges given,
       const SummaryCall& call)
      : step_(step),
        questions_(questions),
        sights_(sights),
        given_(given),
        by_fold_(call.by_fold && step.spec_.hiding != Hiding::kNothing),
        totals_(step.layout_) {
    CutLists();
    for (size_t edge = 0; edge < given.size(); ++edge) given_rows_.push_back(totals_.AddTree(1).first_row);
    totals_.Allocate();
    const uint64_t most_edges = HowManyFit(call.bytes / 2, step.values_.BytesPerEdge());
    AddStoredEdges(step.values_.HasTargetsInMemory() ? std::min(most_edges, kEdgesInUsualPiece) : most_edges);
    AddGivenEdges();
  }

  void Write(float* out, size_t stride) {
    const std::vector<Figure>& figures = step_.spec_.figures;
    std::vector<double> row(step_.layout_.width());
    for (const List& list : lists_) {
      totals_.SumUp(list.tree);
      for (size_t question = list.first_question; question < list.end_question; ++question) {
        for (size_t window = 0; window < step_.windows_.size(); ++window) {
          MergeWindow(list, question, window, row.data());
          for (size_t place = 0; place < figures.size(); ++place) {
            if (figures[place].window != step_.windows_[window]) continue;
            out[question * stride + place] = step_.layout_.Value(figures[place], row.data(), questions_[question].time);
          }
        }
      }
    }
  }

 private:
  // One vertex's edges. Its segments lie between its cuts or, by fold, are the folds.
  struct List {
    size_t first_question, end_question, first_cut, end_cut;
    SegmentTotals::Tree tree;
  };

  void CutLists() {
    for (size_t first = 0, end = 0; first < questions_.size(); first = end) {
      const size_t first_cut = cuts_.size();
      for (; end < questions_.size() && questions_[end].vertex == questions_[first].vertex; ++end) {
        for (size_t window = 0; window < step_.windows_.size(); ++window) cuts_.push_back(sights_.start(end, window));
        const Edges gap = sights_.gap(end);
        cuts_.insert(cuts_.end(), {gap.first, gap.first + gap.degree, sights_.end(end)});
      }
      std::sort(cuts_.begin() + first_cut, cuts_.end());
      cuts_.erase(std::unique(cuts_.begin() + first_cut, cuts_.end()), cuts_.end());
      const uint64_t segments = cuts_.size() - first_cut - 1;
      lists_.push_back({first, end, first_cut, cuts_.size(), totals_.AddTree(by_fold_ ? kFolds : segments)});
    }
  }

  void AddStoredEdges(uint64_t most_edges) {
    const bool only_counts = !by_fold_ && step_.values_.ReadsNothing();
    for (const List& list : lists_) {
      for (size_t cut = list.first_cut; cut + 1 < list.end_cut; ++cut) {
        const uint32_t segment = list.tree.RowOfLeaf(cut - list.first_cut);
        if (!by_fold_) totals_.row(segment)[TotalsLayout::kEdges] = cuts_[cut + 1] - cuts_[cut];
        for (uint64_t row = cuts_[cut]; row < cuts_[cut + 1] && !only_counts;) {
          const uint64_t had = piece_.rows.size(), size = std::min(had + cuts_[cut + 1] - row, most_edges);
          piece_.rows.resize(size);
          std::iota(piece_.rows.begin() + had, piece_.rows.end(), row);
          piece_.totals.resize(size, segment);
          if (by_fold_) sources_.resize(size, questions_[list.first_question].vertex);
          row += size - had;
          if (size == most_edges) AddPiece();
        }
      }
    }
    AddPiece();
  }

  void AddPiece() {
    CheckCancelled();
    if (by_fold_ || step_.values_.needs_targets()) {
      piece_.targets = piece_.rows;
      FollowRows(*step_.relation_.neighbors, piece_.targets, step_.graph_.num_vertices());
    }
    for (size_t edge = 0; edge < sources_.size(); ++edge) {
      const Vertex target = piece_.targets[edge];
      piece_.totals[edge] += FoldOf(step_.spec_.hiding == Hiding::kPairs ? sources_[edge] : target, target);
      ++totals_.row(piece_.totals[edge])[TotalsLayout::kEdges];
    }
    step_.values_.Add(piece_, totals_);
    piece_.rows.clear();
    piece_.totals.clear();
    sources_.clear();
  }

  void AddGivenEdges() {
    EdgePiece piece{{}, given_rows_, {}};
    for (size_t edge = 0; edge < given_.size(); ++edge) {
      const GivenEdge& one = given_[edge];
      double* const row = totals_.row(given_rows_[edge]);
      piece.targets.push_back(one.target);
      row[TotalsLayout::kEdges] = 1;
      step_.layout_.AddTime(one.time, row);
      const bool is_tied = edge > 0 && given_[edge - 1].source == one.source && given_[edge - 1].time == one.time;
      if (is_tied) row[TotalsLayout::kDistinctTimes] = 0;
      for (size_t input = 0; input < std::min(one.values.size(), step_.spec_.inputs.size()); ++input) {
        const std::vector<float>& values = one.values[input];
        if (values.empty()) continue;
        if (values.size() != step_.spec_.inputs[input].Places()) Fail(Fault::kArgument, "A value has a wrong width.");
        step_.layout_.AddValues(input, values.data(), row);
      }
    }
    if (!given_.empty()) step_.values_.Add(piece, totals_);
  }

  void MergeWindow(const List& list, size_t question, size_t window, double* row) {
    step_.layout_.Clear(row);
    const auto segment_at = [&](uint64_t cut) {
      const auto first = cuts_.begin() + list.first_cut;
      return std::lower_bound(first, cuts_.begin() + list.end_cut, cut) - first;
    };
    const Edges gap = sights_.gap(question);
    if (by_fold_) {
      totals_.MergeLeaves(list.tree, 0, questions_[question].fold, row);
      totals_.MergeLeaves(list.tree, questions_[question].fold + 1, kFolds, row);
    } else {
      totals_.MergeLeaves(list.tree, segment_at(sights_.start(question, window)), segment_at(gap.first), row);
    }
    if (gap.degree > 0) {
      totals_.MergeLeaves(list.tree, segment_at(gap.first + gap.degree), segment_at(sights_.end(question)), row);
    }
    if (given_.empty()) return;
    for (const size_t edge : sights_.Given(question, window)) step_.layout_.Merge(totals_.row(given_rows_[edge]), row);
  }

  const Step& step_;
  const std::span<const Question> questions_;
  const Sights& sights_;
  const GivenEdges given_;
  const bool by_fold_;
  SegmentTotals totals_;
  std::vector<List> lists_;
  std::vector<uint64_t> cuts_;
  std::vector<uint32_t> given_rows_;
  EdgePiece piece_;
  std::vector<Vertex> sources_;  // Of the piece's edges, by fold.
};

Step::Step(const Graph& graph, const Graph* labels, const StepSpec& spec)
    : graph_(GraphOfStep(graph, labels, spec)),
      spec_(spec),
      relation_(*graph_.SelectEdgeTypes({&spec.relation, 1}, spec.by_time)[0]),
      layout_(spec.inputs),
      values_(graph, labels, relation_, spec, layout_),
      next_(graph, labels, spec.next) {
  for (const Figure& figure : spec.figures) {
    if (std::ranges::count(windows_, figure.window) == 0) windows_.push_back(figure.window);
  }
  if (windows_.size() > 1 && !spec.by_time) Fail(Fault::kArgument, "Only seeds with times have windows.");
}

uint64_t Step::BytesPerQuestion(bool by_fold) const {
  uint64_t rows = relation_.times ? 2 * (windows_.size() + 1) : 1;
  if (spec_.hiding != Hiding::kNothing) rows = 2 * (by_fold ? kFolds : 3);
  const uint64_t totals = spec_.figures.empty() ? 0 : rows * layout_.width();
  return kIndexBytesPerQuestion + sizeof(double) * std::max(totals, 2 * next_.width());
}

void Step::Run(std::span<const Question> questions, const SummaryCall& call, float* out, size_t stride) const {
  const auto entry = call.given.find(spec_.number);
  const GivenEdges given = entry == call.given.end() ? GivenEdges() : entry->second;
  const uint64_t most = HowManyFit(call.bytes / 2, BytesPerQuestion(call.by_fold));
  for (size_t first = 0; first < questions.size(); first += most) {
    const std::span<const Question> some = questions.subspan(first, std::min(most, questions.size() - first));
    const bool finds_gaps = spec_.hiding != Hiding::kNothing && !call.by_fold;
    const Sights sights(graph_, relation_, spec_, windows_, some, given, finds_gaps, call.bytes / 4);
    float* const rows = out + first * stride;
    if (!spec_.figures.empty()) Pass(*this, some, sights, given, call).Write(rows, stride);
    if (next_.width() > 0) AverageNext(some, sights, given, call, rows + spec_.figures.size(), stride);
  }
}

void Step::AverageNext(std::span<const Question> questions, const Sights& sights, GivenEdges given,
                       const SummaryCall& call, float* out, size_t stride) const {
  const size_t width = next_.width();
  const uint64_t most_at_once = HowManyFit(call.bytes / 2, kIndexBytesPerQuestion / 2 + sizeof(float) * width);
  std::vector<double> sums(questions.size() * width), counts(sums.size());
  std::vector<uint32_t> askers;
  std::vector<uint64_t> rows;

  const auto ask = [&](const std::vector<Vertex>& targets) {
    CheckCancelled();
    std::vector<Question> further;
    std::vector<uint32_t> kept;
    for (size_t edge = 0; edge < targets.size(); ++edge) {
      const Question& asker = questions[askers[edge]];
      const bool is_own_pair = spec_.hiding == Hiding::kPairs && targets[edge] == asker.hidden;
      if (is_own_pair || targets[edge] == asker.vertex) continue;
      further.push_back({targets[edge], asker.time, next_.hides_targets_ ? asker.hidden : kNoVertex, asker.fold});
      kept.push_back(askers[edge]);
    }
    const Answers answers = next_.Run(std::move(further), call, Workers(1, nullptr));
    for (size_t edge = 0; edge < kept.size(); ++edge) {
      const float* const values = &answers.rows[answers.row_of_question[edge] * width];
      for (size_t place = 0, at = kept[edge] * width; place < width; ++place, ++at) {
        const bool is_known = !std::isnan(values[place]);
        sums[at] += is_known ? values[place] : 0;
        counts[at] += is_known;
      }
    }
    askers.clear();
    rows.clear();
  };

  std::vector<uint32_t> askers_of_given;
  std::vector<Vertex> given_targets;
  for (size_t question = 0; question < questions.size(); ++question) {
    const Edges gap = sights.gap(question);
    const uint64_t first = sights.start(question, 0), stored = sights.end(question) - first - gap.degree;
    const uint64_t most = spec_.most_edges ? spec_.most_edges : UINT64_MAX;
    std::vector<size_t> added = given.empty() ? std::vector<size_t>() : sights.Given(question, 0);
    if (relation_.has_dated) KeepAmongLatest(relation_, {first, stored}, given, most, added);
    const uint64_t degree = stored + added.size(), count = std::min(degree, most);
    for (uint64_t i = 0; i < count; ++i) {
      const uint64_t spaced = count == degree ? i : (2 * i + 1) * degree / (2 * count);
      const uint64_t rank = relation_.has_dated ? degree - count + i : spaced, row = first + rank;
      if (rank >= stored) {
        askers_of_given.push_back(question);
        given_targets.push_back(given[added[rank - stored]].target);
        continue;
      }
      askers.push_back(question);
      rows.push_back(row < gap.first ? row : row + gap.degree);
      if (rows.size() == most_at_once) ask(TargetsOf(graph_, relation_, rows));
    }
  }
  ask(TargetsOf(graph_, relation_, rows));
  askers = std::move(askers_of_given);
  if (!askers.empty()) ask(given_targets);

  for (size_t question = 0, at = 0; question < questions.size(); ++question) {
    for (size_t place = 0; place < width; ++place, ++at) {
      out[question * stride + place] = next_.are_totals()[place] ? sums[at] : sums[at] / counts[at];
    }
  }
}

Steps::Steps(const Graph& graph, const Graph* labels, const std::vector<StepSpec>& specs) {
  for (const StepSpec& spec : specs) {
    const Steps& next = steps_.emplace_back(graph, labels, spec).next_;
    for (const Figure& figure : spec.figures) are_totals_.push_back(figure.is_total);
    are_totals_.insert(are_totals_.end(), next.are_totals_.begin(), next.are_totals_.end());
    takes_times_ |= spec.by_time || next.takes_times_;
    hides_ |= spec.hiding != Hiding::kNothing || next.hides_;
    hides_targets_ |= spec.hiding == Hiding::kTargets || next.hides_targets_;
  }
}

uint64_t Steps::Depth() const {
  uint64_t depth = 0;
  for (const Step& step : steps_) depth = std::max(depth, 1 + step.next_.Depth());
  return depth;
}

uint64_t Steps::BytesPerQuestion(bool by_fold) const {
  uint64_t bytes = 0;
  for (const Step& step : steps_) {
    bytes = std::max({bytes, step.BytesPerQuestion(by_fold), step.next_.BytesPerQuestion(by_fold)});
  }
  return bytes;
}

bool Steps::HasTargetsInMemory() const {
  return std::ranges::all_of(
      steps_, [](const Step& step) { return step.values_.HasTargetsInMemory() && step.next_.HasTargetsInMemory(); });
}

Answers Steps::Run(std::vector<Question> questions, const SummaryCall& call, const Workers& workers) const {
  std::vector<std::pair<Question, uint32_t>> ordered;
  ordered.reserve(questions.size());
  for (Question question : questions) {
    // What no step looks at must not keep equal questions apart.
    if (!takes_times_) question.time = 0;
    if (!hides_) question = {question.vertex, question.time, kNoVertex, kNoFold};
    ordered.emplace_back(question, ordered.size());
  }
  std::ranges::sort(ordered, {}, &std::pair<Question, uint32_t>::first);
  Answers answers{{}, std::vector<uint32_t>(questions.size())};
  questions.clear();
  for (const auto& [question, place] : ordered) {
    if (questions.empty() || questions.back() != question) questions.push_back(question);
    answers.row_of_question[place] = questions.size() - 1;
  }
  ordered = {};

  answers.rows.resize(questions.size() * width());
  const size_t parts = workers.threads();
  workers.Run(parts, [&](size_t part) {
    const size_t first = questions.size() * part / parts, end = questions.size() * (part + 1) / parts;
    if (first == end) return;
    float* out = answers.rows.data() + first * width();
    for (const Step& step : steps_) {
      step.Run(std::span(questions).subspan(first, end - first), call, out, width());
      out += step.spec_.figures.size() + step.next_.width();
    }
  });
  return answers;
}

}  // namespace tfcurva
