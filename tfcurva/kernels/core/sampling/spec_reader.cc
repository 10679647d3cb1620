// The strict reader of a spec's text: a `batch` record, then each `hop` with its `draw`s, `negatives`, `pairs` with
// each `hide` and `step`, `time`, each `array`, and each `read` with its `part`s and `late` places.
#include "core/base/error.h"
#include "core/base/record.h"
#include "core/sampling/spec.h"

namespace tfcurva {
namespace {

constexpr Choice<Layout> kLayouts[] = {
    {"dense", Layout::kDense}, {"sparse", Layout::kSparse}, {"blocks", Layout::kBlocks}};
constexpr Choice<Rule> kRules[] = {{"uniform", Rule::kUniform},
                                   {"by_weight", Rule::kByWeight},
                                   {"with_replacement", Rule::kWithReplacement},
                                   {"latest", Rule::kLatest}};
constexpr Choice<Structure> kStructures[] = {{"seed_ids", Structure::kSeedIds},
                                             {"seed_rows", Structure::kSeedRows},
                                             {"tree_rows", Structure::kTreeRows},
                                             {"tree_weights", Structure::kTreeWeights},
                                             {"types", Structure::kTypes},
                                             {"type_rows", Structure::kTypeRows},
                                             {"offsets", Structure::kOffsets},
                                             {"neighbors", Structure::kNeighbors},
                                             {"weights", Structure::kWeights},
                                             {"shares", Structure::kShares},
                                             {"relations", Structure::kRelations},
                                             {"relation_rows", Structure::kRelationRows},
                                             {"counts", Structure::kCounts},
                                             {"pair_relations", Structure::kPairRelations},
                                             {"link_labels", Structure::kLinkLabels},
                                             {"times", Structure::kTimes},
                                             {"totals", Structure::kTotals}};
constexpr Choice<ItemSet::Kind> kItemKinds[] = {{"seeds", ItemSet::Kind::kSeeds},
                                                {"vertices", ItemSet::Kind::kVertices},
                                                {"edges", ItemSet::Kind::kEdges},
                                                {"pairs", ItemSet::Kind::kPairs},
                                                {"pooled", ItemSet::Kind::kPooled}};
constexpr Choice<PartSpec::Kind> kPartKinds[] = {
    {"values", PartSpec::Kind::kValues}, {"label", PartSpec::Kind::kLabel}, {"zeros", PartSpec::Kind::kZeros},
    {"degree", PartSpec::Kind::kDegree}, {"id", PartSpec::Kind::kId},       {"position", PartSpec::Kind::kPosition},
    {"age", PartSpec::Kind::kAge}};

size_t HopOf(const Record& record) { return record.Has("hop") ? record.Count("hop") : 0; }

bool IsSet(const Record& record, const std::string& flag) { return record.Has(flag) && record.Integer(flag); }

ReadSpec ParseRead(const Record& record) {
  record.AllowOnly({"name", "dtype", "items", "type", "hop", "blank", "date"});
  ItemSet items{record.Choose("items", kItemKinds), std::nullopt, HopOf(record)};
  if (record.Has("type")) items.type = record.Count("type");
  const float blank = record.Has("blank") ? record.Number("blank") : 0;
  return {record.Text("name"), DTypeNamed(record.Text("dtype")), items, {}, blank, record.Integers("date")};
}

PartSpec ParsePart(const Record& record) {
  record.AllowOnly({"holds", "field", "width", "column", "relation"});
  PartSpec part{.kind = record.Choose("holds", kPartKinds), .width = record.Count("width")};
  part.columns = record.Integers("column");
  if (part.kind == PartSpec::Kind::kValues || part.kind == PartSpec::Kind::kLabel) part.field = record.Text("field");
  if (part.kind == PartSpec::Kind::kDegree) part.relation = record.Count("relation");
  return part;
}

void AddRecord(const Record& record, BatchSpec& spec) {
  if (record.kind() == "hop") {
    record.AllowOnly({"rule", "pooled", "even"});
    spec.hops.push_back({record.Choose("rule", kRules), {}, IsSet(record, "pooled"), IsSet(record, "even")});
  } else if (record.kind() == "draw" && !spec.hops.empty()) {
    record.AllowOnly({"fanout", "relation", "window"});
    const int64_t fanout = record.Integer("fanout");
    const uint64_t window = record.Has("window") ? record.Count("window") : 0;
    spec.hops.back().draws.push_back({record.Integers("relation"), fanout == -1 ? kAllNeighbors : fanout, window});
  } else if (record.kind() == "negatives") {
    record.AllowOnly({"count", "vertex_type"});
    spec.negatives = {record.Integers("vertex_type"), record.Count("count")};
  } else if (record.kind() == "pairs") {
    record.AllowOnly({"negatives", "hard_negatives", "walks_from_targets", "ends", "sharing", "apart", "by_ids"});
    spec.pairs = {.negatives = record.Count("negatives"),
                  .hard_negatives = record.Count("hard_negatives"),
                  .walks_from_targets = record.Integer("walks_from_targets") != 0,
                  .ends = record.Count("ends"),
                  .sharing = record.Count("sharing"),
                  .is_apart = IsSet(record, "apart"),
                  .by_ids = IsSet(record, "by_ids")};
  } else if (record.kind() == "time") {
    record.AllowOnly({"as_of", "at_own_time", "until", "is_forecast"});
    spec.time = {record.Integer("as_of"), record.Integer("at_own_time") != 0,
                 record.Has("until") ? record.Integer("until") : INT64_MAX, IsSet(record, "is_forecast")};
  } else if (record.kind() == "hide" && spec.pairs) {
    record.AllowOnly({"relation"});
    spec.pairs->hidden_in.push_back(record.Integers("relation"));
  } else if (record.kind() == "step" && spec.pairs) {
    record.AllowOnly({"relation"});
    spec.pairs->walk.push_back(record.Integers("relation"));
  } else if (record.kind() == "array") {
    record.AllowOnly({"name", "holds", "hop"});
    spec.structures.push_back({record.Text("name"), record.Choose("holds", kStructures), HopOf(record)});
  } else if (record.kind() == "read") {
    spec.reads.push_back(ParseRead(record));
  } else if (record.kind() == "part" && !spec.reads.empty()) {
    spec.reads.back().parts.push_back(ParsePart(record));
  } else if (record.kind() == "late" && !spec.reads.empty()) {
    record.AllowOnly({"start", "width", "delay", "after", "fill"});
    spec.reads.back().late.push_back({record.Count("start"), record.Count("width"), record.Integer("delay"),
                                      record.Has("after") ? record.Integer("after") : INT64_MIN,
                                      static_cast<float>(record.Number("fill"))});
  } else {
    Fail(Fault::kArgument, "A batch's spec cannot hold a '", record.kind(),
         "' there. A newer tfcurva may have saved this graph.");
  }
}

}  // namespace

BatchSpec BatchSpec::Parse(const std::string& text) {
  const std::vector<Record> records = Record::Parse(text);
  if (records.empty() || records[0].kind() != "batch") Fail(Fault::kArgument, "A spec must start with 'batch'.");

  const Record& head = records[0];
  head.AllowOnly({"layout", "keep_seed_shape", "vertex_type", "relation"});
  BatchSpec spec;
  spec.layout = head.Choose("layout", kLayouts);
  spec.keep_seed_shape = head.Integer("keep_seed_shape");
  spec.vertex_types = head.Integers("vertex_type");
  spec.relations = head.Integers("relation");
  for (size_t i = 1; i < records.size(); ++i) AddRecord(records[i], spec);
  spec.Check();
  return spec;
}

}  // namespace tfcurva
