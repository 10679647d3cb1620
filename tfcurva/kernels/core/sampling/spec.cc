#include "core/sampling/spec.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/graph/row_list.h"

namespace tfcurva {
namespace {

constexpr int64_t kVaries = -1;

void RequireOfSpec(bool holds, const char* rule) {
  if (!holds) Fail(Fault::kArgument, rule);
}

void CheckSize(uint64_t value, const char* name) {
  if (value >= 1 && value <= kMaxSlots) return;
  Fail(Fault::kArgument, "Each ", name, " must lie between 1 and ", kMaxSlots, ", but one is ",
       static_cast<int64_t>(value), ".");
}

void CheckHop(const HopSpec& hop, const BatchSpec& spec) {
  const bool is_tree = spec.layout != Layout::kBlocks;
  RequireOfSpec(is_tree == (hop.rule == Rule::kWithReplacement), "Trees, and only trees, draw with replacement.");
  RequireOfSpec(!is_tree || !hop.is_pooled, "Only blocks can pool a hop.");
  RequireOfSpec(!is_tree || !hop.is_even, "Only blocks can draw evenly.");
  RequireOfSpec(!is_tree || hop.draws.size() == 1, "A fanout for each relation needs layout=\"blocks\".");
  for (const DrawSpec& draw : hop.draws) {
    RequireOfSpec(!is_tree || draw.fanout != kAllNeighbors, "A fanout of -1 needs layout=\"blocks\".");
    if (draw.fanout != kAllNeighbors) CheckSize(draw.fanout, "fanout");
    RequireOfSpec(spec.time || (hop.rule != Rule::kLatest && !draw.window), "Only seeds with times draw by time.");
    RequireOfSpec(hop.rule != Rule::kLatest || draw.relations.size() == 1, "The latest edges are of one relation.");
  }
}

void CheckStructure(const StructureSpec& structure, const BatchSpec& spec) {
  const bool is_blocks = spec.layout == Layout::kBlocks;
  if (structure.array == Structure::kTreeRows) {
    RequireOfSpec(spec.layout == Layout::kSparse, "Only the sparse layout has the rows of trees.");
  } else if (structure.array == Structure::kTreeWeights) {
    RequireOfSpec(!is_blocks, "Blocks have no trees.");
  } else {
    RequireOfSpec(is_blocks, "The batch wants an array that only blocks have.");
  }
  const bool is_of_pairs = structure.array == Structure::kPairRelations || structure.array == Structure::kLinkLabels;
  RequireOfSpec(!is_of_pairs || spec.pairs, "The batch wants an array that only pairs have.");
  RequireOfSpec(!is_of_pairs || spec.pairs->ends == 2, "The labels of vertices have no relations and no negatives.");
  RequireOfSpec(structure.array != Structure::kTimes || spec.time, "The batch wants times, which its seeds lack.");
  RequireOfSpec(structure.array < Structure::kOffsets || structure.hop < spec.hops.size(),
                "An array is of a hop that the batch lacks.");
  RequireOfSpec(structure.array != Structure::kNeighbors || !spec.hops[structure.hop].is_pooled,
                "The neighbours of a pooled hop have no rows.");
}

void CheckRead(const ReadSpec& read, const BatchSpec& spec) {
  const bool of_edges = read.items.kind == ItemSet::Kind::kEdges;
  RequireOfSpec(!read.parts.empty(), "A read needs a part.");
  RequireOfSpec(read.dtype == DType::kFloat32 || read.dtype == DType::kFloat64 || read.dtype == DType::kInt64,
                "A read gives float32, float64 or int64.");
  RequireOfSpec(read.blank == 0 || read.dtype == DType::kFloat32, "Only a read of float32 takes a blank.");
  RequireOfSpec(!read.items.type || spec.layout == Layout::kBlocks, "Only blocks have rows for each type.");
  RequireOfSpec(!read.items.type || read.items.kind != ItemSet::Kind::kSeeds, "Seeds are read whatever their type.");
  RequireOfSpec(!of_edges || (read.items.type && read.items.hop < spec.hops.size()),
                "A read of edges needs a relation, and one of the batch's hops.");
  const bool of_pairs = read.items.kind == ItemSet::Kind::kPairs;
  RequireOfSpec(!of_pairs || (spec.pairs && !read.items.type), "A read of pairs needs pairs as seeds, and no type.");
  RequireOfSpec(!of_pairs || !spec.pairs->by_ids, "Pairs that are given by ids have no fields to read.");
  const bool is_pooled = read.items.kind == ItemSet::Kind::kPooled;
  RequireOfSpec(!is_pooled || (spec.Pools() && !read.items.type && read.dtype == DType::kFloat32),
                "A pooled read needs a pooled hop, and gives float32 for vertices of any type.");
  RequireOfSpec(read.dates.empty() || (spec.time && !is_pooled && read.dtype == DType::kFloat32),
                "Dates become ages only as float32, in rows that have times.");
  for (const uint64_t place : read.dates) {
    RequireOfSpec(place < read.Width() && place + kDateWidth <= read.Width(), "A date lies outside its read.");
  }
  for (const LateSpec& late : read.late) {
    RequireOfSpec(spec.time && !is_pooled && !of_pairs && read.dtype != DType::kFloat64,
                  "Only the float32 and int64 of vertices and edges can be late, and only for seeds with times.");
    RequireOfSpec(late.start < read.Width() && late.width <= read.Width() - late.start,
                  "Late places lie outside their read.");
  }
  for (const PartSpec& part : read.parts) {
    using Kind = PartSpec::Kind;
    CheckSize(part.width, "width");
    RequireOfSpec(part.columns.empty() || (part.kind == Kind::kValues && part.columns.size() == part.width),
                  "Only values take columns, and then one for each place.");
    RequireOfSpec(part.kind != Kind::kAge || spec.time, "Only seeds with times give ages.");
    const bool is_plain = part.kind == Kind::kValues || part.kind == Kind::kZeros;
    RequireOfSpec(!(of_edges || is_pooled) || is_plain || (of_edges && part.kind == Kind::kAge),
                  "Edges and pooled neighbours have only values.");
    RequireOfSpec(!of_pairs || is_plain || part.kind == Kind::kLabel, "Pairs have only values and labels.");
    if (part.kind == Kind::kId || part.kind == Kind::kPosition || part.kind == Kind::kAge) {
      RequireOfSpec(read.Width() == 1 && read.dtype == DType::kInt64,
                    "Ids, positions and ages are int64, and stand alone.");
    }
    if (part.kind == Kind::kLabel || part.kind == Kind::kDegree) {
      RequireOfSpec(read.dtype == DType::kFloat32, "Labels and degrees are float32.");
    }
  }
}

void CheckPairs(const PairSpec& pairs, const BatchSpec& spec) {
  RequireOfSpec(spec.layout == Layout::kBlocks, "Pairs as seeds need layout=\"blocks\".");
  for (const uint64_t count : {pairs.negatives, pairs.hard_negatives}) CheckBatchLimit(count, "negatives");
  RequireOfSpec(pairs.ends == 2 || (pairs.ends == 1 && !pairs.NumNegatives() && pairs.hidden_in.empty()),
                "A row has two ends, or one and then no negatives and nothing to hide.");
  RequireOfSpec(!spec.time || pairs.hidden_in.empty(), "Where seeds have times, time alone hides edges.");
  RequireOfSpec(!spec.KeepsPairsApart() || !pairs.NumNegatives(), "Pairs that are kept apart share no negatives.");
  RequireOfSpec(!pairs.by_ids || (pairs.ends == 2 && !pairs.NumNegatives() && pairs.hidden_in.size() <= 1),
                "Pairs that are given by ids have two ends, one relation and no negatives.");
}

std::vector<int64_t> WithAxis(std::vector<int64_t> shape, int64_t length) {
  shape.push_back(length);
  return shape;
}

}  // namespace

uint64_t ReadSpec::Width() const {
  uint64_t width = 0;
  for (const PartSpec& part : parts) width += part.width;
  return width;
}

bool ReadSpec::IsVector() const {
  const PartSpec::Kind kind = parts.front().kind;
  return kind == PartSpec::Kind::kId || kind == PartSpec::Kind::kPosition || kind == PartSpec::Kind::kAge;
}

void BatchSpec::Check() const {
  for (const HopSpec& hop : hops) CheckHop(hop, *this);
  RequireOfSpec(std::ranges::count(hops, true, &HopSpec::is_pooled) == Pools(), "Only the last hop can be pooled.");
  for (const StructureSpec& structure : structures) CheckStructure(structure, *this);
  for (const ReadSpec& read : reads) CheckRead(read, *this);
  if (layout != Layout::kBlocks && TreeSize() > kMaxSlots) {
    Fail(Fault::kArgument, "These fanouts give each seed a tree of more than ", kMaxSlots,
         " vertices. Use smaller fanouts, or layout=\"blocks\".");
  }
  if (pairs) CheckPairs(*pairs, *this);
  RequireOfSpec(!time || layout == Layout::kBlocks, "Seeds with times need layout=\"blocks\".");
  if (!negatives) return;
  CheckSize(negatives->count, "negative_num");
  RequireOfSpec(layout != Layout::kBlocks && !hops.empty() && !keep_seed_shape,
                "Negative sampling needs the dense or the sparse layout, and at least one hop.");
}

uint64_t BatchSpec::TreeSize() const {
  uint64_t level = 1, size = 1;
  for (const HopSpec& hop : hops) {
    level = std::min(level * hop.draws.front().fanout, kMaxSlots);
    size += level;
  }
  return std::min(size, kMaxSlots + 1);
}

bool BatchSpec::Wants(Structure array, size_t hop) const {
  return std::ranges::any_of(structures,
                             [&](const StructureSpec& one) { return one.array == array && one.hop == hop; });
}

bool BatchSpec::ReadsEdges(size_t hop) const {
  return std::ranges::any_of(
      reads, [&](const ReadSpec& read) { return read.items.kind == ItemSet::Kind::kEdges && read.items.hop == hop; });
}

std::vector<OutputSpec> BatchSpec::Outputs(const std::vector<int64_t>& seed_shape) const {
  int64_t seeds = 1;
  for (const int64_t length : seed_shape) seeds = seeds < 0 || length < 0 ? kVaries : seeds * length;
  const std::vector<int64_t> per_given{seeds};
  if (pairs && pairs->by_ids && seeds > 0) seeds /= 2;
  const std::vector<int64_t> per_pair{seeds};
  if (negatives && seeds > 0) seeds *= 2 + negatives->count;
  if (pairs && seeds > 0) seeds = pairs->ends * seeds + pairs->NumNegatives();
  const int64_t tree = layout == Layout::kBlocks ? 0 : TreeSize();
  const std::vector<int64_t> per_seed{seeds}, per_draw{seeds, tree}, varying{kVaries};

  const auto describe = [&](const StructureSpec& structure) -> OutputSpec {
    switch (structure.array) {
      case Structure::kSeedIds:
        return {structure.name, DType::kInt64, per_given};
      case Structure::kPairRelations:
        return {structure.name, DType::kInt32, per_pair};
      case Structure::kLinkLabels:
        return {structure.name, DType::kFloat32, WithAxis(per_pair, 1 + pairs->NumNegatives())};
      case Structure::kSeedRows:
        return {structure.name, DType::kInt32, per_seed};
      case Structure::kTreeRows:
        return {structure.name, DType::kInt32, keep_seed_shape ? WithAxis(seed_shape, tree) : per_draw};
      case Structure::kTreeWeights:
        return {structure.name, DType::kFloat32, per_draw};
      case Structure::kTimes:
        return {structure.name, DType::kInt64, varying};
      case Structure::kCounts:
      case Structure::kTotals:
      case Structure::kWeights:
      case Structure::kShares:
        return {structure.name, DType::kFloat32, varying};
      default:
        return {structure.name, DType::kInt32, varying};
    }
  };
  std::vector<OutputSpec> outputs;
  for (const StructureSpec& structure : structures) outputs.push_back(describe(structure));
  for (const ReadSpec& read : reads) {
    std::vector<int64_t> rows = layout == Layout::kDense ? per_draw : varying;
    if (read.items.kind == ItemSet::Kind::kSeeds) rows = per_seed;
    if (read.items.kind == ItemSet::Kind::kPairs) rows = per_pair;
    outputs.push_back({read.name, read.dtype, read.IsVector() ? rows : WithAxis(rows, read.Width())});
  }
  return outputs;
}

}  // namespace tfcurva
