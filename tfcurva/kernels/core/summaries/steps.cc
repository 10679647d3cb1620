#include "core/summaries/steps.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/record.h"

namespace tfcurva {
namespace {

constexpr uint64_t kDeepestStep = 2, kMostPlaces = 1 << 20;
constexpr Choice<Hiding> kHidings[] = {
    {"nothing", Hiding::kNothing}, {"targets", Hiding::kTargets}, {"pairs", Hiding::kPairs}};
constexpr Choice<StepInput::Of> kOwners[] = {{"edge", StepInput::Of::kEdge},
                                             {"weight", StepInput::Of::kWeight},
                                             {"target", StepInput::Of::kTarget},
                                             {"label", StepInput::Of::kLabel},
                                             {"identity", StepInput::Of::kIdentity}};
constexpr Choice<StepInput::Kind> kInputKinds[] = {{"number", StepInput::Kind::kNumber},
                                                   {"vector", StepInput::Kind::kVector},
                                                   {"category", StepInput::Kind::kCategory}};
constexpr Choice<Figure::Kind> kFigureKinds[] = {
    {"count", Figure::Kind::kCount},      {"times", Figure::Kind::kTimes},  {"first_age", Figure::Kind::kFirstAge},
    {"last_age", Figure::Kind::kLastAge}, {"known", Figure::Kind::kKnown},  {"filled", Figure::Kind::kFilled},
    {"mean", Figure::Kind::kMean},        {"sum", Figure::Kind::kSum},      {"min", Figure::Kind::kMin},
    {"max", Figure::Kind::kMax},          {"std", Figure::Kind::kDeviation}};

void RequireOfSteps(bool holds, const char* rule) {
  if (!holds) Fail(Fault::kArgument, rule);
}

StepSpec ParseStep(const Record& record, size_t number) {
  record.AllowOnly(
      {"depth", "relation", "of_labels", "by_time", "is_forecast", "delay", "after", "hiding", "most_edges"});
  StepSpec step{.number = number,
                .relation = record.Integer("relation"),
                .of_labels = record.Integer("of_labels") != 0,
                .by_time = record.Integer("by_time") != 0,
                .is_forecast = record.Integer("is_forecast") != 0,
                .delay = static_cast<int64_t>(record.Count("delay")),
                .after = record.Has("after") ? record.Integer("after") : INT64_MIN,
                .hiding = record.Choose("hiding", kHidings),
                .most_edges = record.Count("most_edges"),
                .inputs = {},
                .figures = {},
                .next = {}};
  RequireOfSteps(!step.by_time || step.hiding == Hiding::kNothing, "Where seeds have times, time alone hides edges.");
  return step;
}

StepInput ParseInput(const Record& record) {
  record.AllowOnly({"of", "kind", "vertex_type", "field", "start", "width", "flag", "value"});
  StepInput input{.of = record.Choose("of", kOwners),
                  .kind = record.Choose("kind", kInputKinds),
                  .vertex_type = record.Integer("vertex_type"),
                  .field = record.Text("field"),
                  .start = record.Count("start"),
                  .width = record.Count("width"),
                  .flag = record.Has("flag") ? std::optional(record.Count("flag")) : std::nullopt,
                  .values = record.Integers("value")};
  RequireOfSteps(input.width >= 1 && input.width <= kMostPlaces && input.start <= kMostPlaces,
                 "An input lies outside any field.");
  RequireOfSteps(input.kind != StepInput::Kind::kNumber || input.width == 1, "A number has one place.");
  RequireOfSteps(input.of != StepInput::Of::kWeight || input.kind == StepInput::Kind::kNumber, "A weight is a number.");
  RequireOfSteps(input.of != StepInput::Of::kIdentity || input.kind == StepInput::Kind::kCategory,
                 "Which vertex an edge reaches is a category.");
  RequireOfSteps(std::ranges::is_sorted(input.values), "The values of a category must ascend.");
  return input;
}

Figure ParseFigure(const Record& record, const StepSpec& step) {
  record.AllowOnly({"kind", "input", "place", "window", "is_total"});
  const Figure figure{record.Choose("kind", kFigureKinds), record.Count("input"), record.Count("place"),
                      record.Integer("window"), record.Integer("is_total") != 0};
  RequireOfSteps(figure.window >= kLatestTime, "A window cannot be negative.");
  if (figure.kind < Figure::Kind::kKnown) return figure;
  RequireOfSteps(figure.input < step.inputs.size(), "A figure is of an input that its step lacks.");
  const StepInput& input = step.inputs[figure.input];
  RequireOfSteps(figure.kind != Figure::Kind::kMean || figure.place < input.Places(), "A mean lies outside its input.");
  RequireOfSteps(figure.kind <= Figure::Kind::kMean || input.kind == StepInput::Kind::kNumber,
                 "Only a number has a sum, extremes and a deviation.");
  return figure;
}

}  // namespace

std::vector<StepSpec> StepSpec::Parse(const std::string& text) {
  std::vector<StepSpec> roots;
  StepSpec* latest = nullptr;
  size_t count = 0;
  for (const Record& record : Record::Parse(text)) {
    if (record.kind() == "step") {
      RequireOfSteps(record.Count("depth") <= kDeepestStep, "A step lies too deep.");
      std::vector<StepSpec>* siblings = &roots;
      for (uint64_t depth = 0; depth < record.Count("depth"); ++depth) {
        RequireOfSteps(!siblings->empty(), "A step follows none.");
        siblings = &siblings->back().next;
      }
      latest = &siblings->emplace_back(ParseStep(record, count++));
    } else if (record.kind() == "input" && latest) {
      latest->inputs.push_back(ParseInput(record));
    } else if (record.kind() == "figure" && latest) {
      latest->figures.push_back(ParseFigure(record, *latest));
    } else {
      Fail(Fault::kArgument, "The steps of summaries cannot hold a '", record.kind(), "' there.");
    }
  }
  return roots;
}

}  // namespace tfcurva
