// What summaries are wanted: a tree of steps, each along one relation. It needs no graph.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tfcurva {

// What a step adds up over its edges.
struct StepInput {
  enum class Of {
    kEdge,
    kWeight,
    kTarget,    // A field of the far end, if that is of `vertex_type`.
    kLabel,     // The same, in the graph of the labels.
    kIdentity,  // The far end's position.
  };
  enum class Kind {
    kNumber,
    kVector,    // It has a mean for each of `width` places, and no other figure.
    kCategory,  // It has a share for each of `values`, which any of its `width` slots may hold.
  };

  // How many means or shares it has.
  uint64_t Places() const { return kind == Kind::kCategory ? values.size() : width; }

  Of of;
  Kind kind;
  int64_t vertex_type;
  std::string field;
  uint64_t start, width;
  std::optional<uint64_t> flag;  // Its place among the owner's flags of missing values.
  std::vector<int64_t> values;   // Ascending.
};

inline constexpr int64_t kWholePast = 0, kLatestTime = -1;

// One value for each vertex. It is NaN where there is nothing to take it of, but a count or a sum is then 0.
struct Figure {
  enum class Kind {
    kCount,
    kTimes,  // The number of distinct times.
    kFirstAge,
    kLastAge,  // Both in days.
    // The rest are of an input.
    kKnown,   // How many edges have a value.
    kFilled,  // The same, as a share of all.
    kMean,
    // The rest are of a number.
    kSum,
    kMin,
    kMax,
    kDeviation,
  };

  Kind kind;
  size_t input;
  uint64_t place;
  int64_t window;  // The greatest age of an edge, or one of the constants above.
  bool is_total;   // Whether the steps before it add it up over their edges, rather than average it.
};

// What keeps a label from the seed that it belongs to, where time does not. summarizer.h has the two ways.
enum class Hiding {
  kNothing,
  kTargets,  // The far ends have the labels.
  kPairs,    // The edges are what is labelled.
};

struct StepSpec {
  // Reads what summaries/steps.py writes, and gives the first hop's steps.
  static std::vector<StepSpec> Parse(const std::string& text);

  size_t number;  // In the order of the text.
  int64_t relation;
  bool of_labels;    // Whether the relation is one of the graph of the labels.
  bool by_time;      // Whether only edges before a seed's time count.
  bool is_forecast;  // Whether edges of unknown time are then left out.
  int64_t delay;     // An edge counts only from so long after its time,
  int64_t after;     // and only for a seed that is later than this.
  Hiding hiding;
  uint64_t most_edges;  // Above 0, the next steps start from so many far ends: the latest, or evenly spaced ones.
  std::vector<StepInput> inputs;
  std::vector<Figure> figures;
  std::vector<StepSpec> next;
};

}  // namespace tfcurva
