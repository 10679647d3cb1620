// What each batch holds: hops to draw, arrays of the sample, and reads of fields. The spec names every output, and
// nothing depends on those names. It needs no graph, so shape inference can use it.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"

namespace tfcurva {

enum class Layout {
  kDense,   // A tree per seed.
  kSparse,  // The same trees, as indices into the distinct vertices.
  kBlocks,  // The distinct vertices, and a CSR per hop.
};

enum class Rule {
  kUniform,          // Up to `fanout` distinct edges.
  kByWeight,         // Every edge above weight 0 if there are at most `fanout`, and else `fanout` draws by weight.
  kWithReplacement,  // Exactly `fanout` draws by weight, which is what a tree needs.
  kLatest,           // The last `fanout` edges of one timeline. Where a relation has no times, it is kUniform.
};

inline constexpr uint64_t kAllNeighbors = UINT64_MAX;
inline constexpr uint64_t kDateWidth = 5;  // A stored date is its days since 1970, and its place in the year and week.

struct DrawSpec {
  std::vector<int64_t> relations;  // A vertex draws from the union of these, or of all if there is none.
  uint64_t fanout;
  uint64_t window = 0;  // Above 0, an edge that is more microseconds old is left out.
};

struct HopSpec {
  Rule rule;
  std::vector<DrawSpec> draws;  // A vertex's edges follow this order.
  // The last hop of blocks may be pooled: its neighbours get no rows in the batch, and reads give their means.
  bool is_pooled = false;
  // An even hop of blocks uses no random numbers. It takes the edges at the middles of `fanout` equal parts of a
  // vertex's visible edges, or of their weight, so what a vertex draws depends on nothing else.
  bool is_even = false;
};

// Each seed brings one context, which is a neighbour by the first hop's relations, and `count` random vertices.
// A batch's trees are those of all seeds, then of all contexts, and then of the negatives.
struct NegativeSpec {
  std::vector<int64_t> vertex_types;
  uint64_t count;
};

// The seeds are numbers of the graph's pairs. The vertices that they stand for are in pair_seeds.h.
struct PairSpec {
  uint64_t negatives = 0, hard_negatives = 0;
  // For each relation of the pairs, the store's relations in which a batch's pairs are hidden, both ways.
  std::vector<std::vector<int64_t>> hidden_in = {};
  // A hard negative is where a walk from one end of a pair stops. These are the relations of each step.
  std::vector<std::vector<int64_t>> walk = {};
  bool walks_from_targets = false;
  uint64_t ends = 2;  // 1 where the rows are labels of vertices.
  // Where pairs have times, a negative has that of one pair, and serves it and the next ones: so many in all.
  uint64_t sharing = 1;
  // Each pair has rows of its own and hides only its own edges, as if it were alone in its batch. Pairs with times
  // hide nothing, so there it changes nothing.
  bool is_apart = false;
  // The seeds are the ids of all sources and then of all targets. Such pairs lie in no table, and have one relation.
  bool by_ids = false;

  uint64_t NumNegatives() const { return negatives + hard_negatives; }
  bool operator==(const PairSpec&) const = default;
};

// Each seed has a time, and sees only what came before. That is the time of its pair, or else its vertex's if
// `at_own_time`, or else `as_of`.
struct TimeSpec {
  int64_t as_of;
  bool at_own_time;
  int64_t until;     // A row of a table that is later is a seed at this time instead.
  bool is_forecast;  // Whether the seeds are also kept from the edges whose time is unknown.

  bool operator==(const TimeSpec&) const = default;
};

// An array that sampling alone decides.
enum class Structure {
  kSeedIds,
  kSeedRows,
  kTreeRows,
  kTreeWeights,
  kTypes,     // Each vertex's type, as its place in the spec's `vertex_types`.
  kTypeRows,  // Each vertex's row among those of its type.
  kTimes,     // That of the seed from which each row was reached.
  kPairRelations,
  kLinkLabels,
  // The rest belong to a hop.
  kOffsets,
  kCounts,  // How many edges each target has, as float32.
  kNeighbors,
  kWeights,
  kShares,        // How much of its vertex's whole neighbourhood an edge stands for. A vertex's shares sum to 1.
  kTotals,        // For each edge, how many there were to choose from in its draw.
  kRelations,     // Each edge's relation, as its place in the spec's `relations`.
  kRelationRows,  // Each edge's row among the hop's edges of its relation.
};

struct StructureSpec {
  std::string name;
  Structure array;
  size_t hop = 0;
};

// The items of a sample that get a row each, in the sample's order.
struct ItemSet {
  enum class Kind {
    kSeeds,
    kVertices,
    kEdges,
    kPairs,
    kPooled,  // A row for each vertex: the mean over the neighbours that it drew in the pooled hop.
  };
  Kind kind;
  std::optional<int64_t> type;  // Keeps the vertices of one type. Edges always have their relation here.
  size_t hop = 0;               // Of edges.

  bool operator==(const ItemSet&) const = default;
};

struct PartSpec {
  enum class Kind {
    kValues,    // A field, as it is stored.
    kLabel,     // The same, but a class index comes out one-hot if `width` is above 1.
    kZeros,     // Stands in for a field that the store lacks.
    kDegree,    // The number of a vertex's edges in `relation`.
    kId,        // Alone in its read, which is then a vector.
    kPosition,  // Likewise: a vertex's place within its type.
    kAge,       // Likewise: the microseconds from its time to its seed's, or -1 if it has none.
  };
  Kind kind;
  std::string field = {};
  uint64_t width = 1;
  std::vector<int64_t> columns = {};  // The stored column for each place, or -1 for a zero. By default, the first.
  int64_t relation = 0;
};

// Some places of a read, which a seed sees only from `delay` after the item's own time, and only if it is later than
// `after`. Before that they hold `fill` or, as int64, the least value. An item without a time waits out no delay.
struct LateSpec {
  uint64_t start, width;
  int64_t delay, after;
  float fill;
};

// One output with a row for each item, in which the parts lie side by side.
struct ReadSpec {
  std::string name;
  DType dtype;
  ItemSet items;
  std::vector<PartSpec> parts;
  float blank = 0;                  // What an item gets whose type lacks a field.
  std::vector<int64_t> dates = {};  // The places at which dates start. They become ages, as ages.h says.
  std::vector<LateSpec> late = {};

  uint64_t Width() const;
  bool IsVector() const;
  bool HoldsAges() const { return parts.front().kind == PartSpec::Kind::kAge; }
};

struct OutputSpec {
  std::string name;
  DType dtype;
  std::vector<int64_t> shape;  // -1 where it varies.
};

struct BatchSpec {
  // Reads what batching/spec.py writes, and refuses any word that it does not know.
  static BatchSpec Parse(const std::string& text);

  // Throws if the parts contradict each other.
  void Check() const;
  // The vertices in one seed's tree, or kMaxSlots + 1 if there are more than that.
  uint64_t TreeSize() const;
  bool Wants(Structure array, size_t hop = 0) const;
  bool ReadsEdges(size_t hop) const;
  bool Pools() const { return !hops.empty() && hops.back().is_pooled; }
  bool KeepsPairsApart() const { return pairs && pairs->is_apart && pairs->ends == 2 && !time; }
  // The structures and then the reads, as a batch holds them. `seed_shape` may hold -1.
  std::vector<OutputSpec> Outputs(const std::vector<int64_t>& seed_shape) const;

  Layout layout = Layout::kBlocks;
  bool keep_seed_shape = false;  // Whether kTreeRows leads with the seeds' own shape.
  std::vector<int64_t> vertex_types, relations;
  std::vector<HopSpec> hops;
  std::optional<NegativeSpec> negatives;
  std::optional<PairSpec> pairs;
  std::optional<TimeSpec> time;
  std::vector<StructureSpec> structures;
  std::vector<ReadSpec> reads;
};

}  // namespace tfcurva
