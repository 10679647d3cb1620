#include "core/graph/graph.h"

#include "core/base/error.h"
#include "core/base/registry.h"

namespace tfcurva {
namespace {

// Never destroyed: TensorFlow's threads may still use it while the process exits.
Registry<Graph>& OpenGraphs() {
  static auto* registry = new Registry<Graph>;
  return *registry;
}

constexpr uint64_t kRings = 3;

uint64_t StagingBytes(uint64_t memory_bytes) {
  return RoundDown(std::clamp(memory_bytes / 48, 12 * kKiB, 8 * kMiB), kPageBytes);
}

template <class Type>
std::vector<const Type*> Select(const std::vector<Type>& types, std::span<const int64_t> numbers, const char* kind,
                                const std::string& path) {
  std::vector<const Type*> selected;
  if (numbers.empty()) {
    for (const Type& type : types) selected.push_back(&type);
  }
  for (const int64_t number : numbers) {
    if (static_cast<uint64_t>(number) >= types.size()) {
      std::string known;
      for (size_t i = 0; i < types.size(); ++i) known += Concat(i ? ", " : "", i, " (", types[i].name, ")");
      Fail(Fault::kArgument, "Unknown ", kind, " type ", number, ". ", path, " has: ", known, ".");
    }
    if (std::ranges::count(selected, &types[number]) == 0) selected.push_back(&types[number]);
  }
  return selected;
}

}  // namespace

std::shared_ptr<Graph> Graph::Find(const std::string& description) { return OpenGraphs().Find(description); }

std::shared_ptr<Graph> Graph::Open(const std::string& description) {
  return OpenGraphs().FindOrCreate(description, Record::Parse(description));
}

uint64_t Graph::MemoryFor(uint64_t bytes) { return bytes + kRings * StagingBytes(2 * bytes) + 1; }

Graph::Graph(const std::vector<Record>& description) {
  if (description.empty()) Fail(Fault::kArgument, "The description of the graph is empty.");
  const Record& settings = description.front();
  path_ = settings.Text("path");
  files_ = OpenStoreFiles(description);
  memory_bytes_ = settings.Count("memory");
  const uint64_t staging_bytes = StagingBytes(memory_bytes_);
  const RingOptions options{settings.Text("reader"),
                            static_cast<unsigned>(std::min<uint64_t>(settings.Count("q_depth"), UINT32_MAX)),
                            staging_bytes};
  topology_ring_.emplace(options, stats_);
  feature_ring_.emplace(options, stats_);
  scratch_ring_.emplace(options, stats_);
  cache_.emplace(memory_bytes_ - std::min(memory_bytes_, kRings * staging_bytes));

  for (const Record& record : description) {
    if (record.kind() == "column") column_descriptions_.insert_or_assign(record.Text("file"), record);
    if (record.kind() == "vertex_type") AddVertexType(record);
    if (record.kind() == "edge_type") AddEdgeType(record);
    if (record.kind() == "feature") AddFeature(record);
    if (record.kind() == "edge_feature") AddEdgeFeature(record);
    if (record.kind() == "pairs") AddPairs(record);
    if (record.kind() == "pair_feature" && pairs_) {
      pairs_->features[record.Text("name")] = &RequireColumn(record, "values", Heat::kSeedsOnly);
    }
    if (record.kind() == "split") {
      const Column& ids = RequireColumn(record, "ids", Heat::kSeedsOnly);
      ids.Expect(ids.rows(), {DType::kInt64});
      LastVertexType().splits[record.Text("name")] = &ids;
    }
  }
  cache_->Divide();
}

double Graph::RequestBytes() const {
  return columns_.empty() ? 0 : std::ranges::max_element(columns_, {}, &Column::bytes)->RequestBytes();
}

void Graph::AddVertexType(const Record& record) {
  const VertexType type{.name = record.Text("name"),
                        .first = num_vertices_,
                        .count = record.Count("count"),
                        .first_id = record.Integer("first_id"),
                        .last_id = record.Integer("last_id"),
                        .ids = OpenColumn(record, "ids", Heat::kEveryVertex),
                        .cumulative_weights = OpenColumn(record, "cumulative_weights", Heat::kTopology),
                        .times = OpenColumn(record, "times", Heat::kTopology),
                        .features = {},
                        .splits = {}};
  if (type.count >= kMaxRows - num_vertices_) Fail(Fault::kStore, path_, " has more than ", kMaxRows - 1, " vertices.");
  if (type.ids) type.ids->Expect(type.count, {DType::kInt64});
  if (type.cumulative_weights) type.cumulative_weights->Expect(type.count, {DType::kFloat64});
  if (type.times) type.times->Expect(type.count, {DType::kInt64});
  num_vertices_ += type.count;
  vertex_types_.push_back(type);
}

void Graph::AddEdgeType(const Record& record) {
  const Heat of_lists = record.Has("times") ? Heat::kSeedsOnly : Heat::kTopology;  // Training reads the timeline.
  EdgeType type{.name = record.Text("name"),
                .number = static_cast<uint32_t>(edge_types_.size()),
                .first_source = record.Count("first_source"),
                .num_sources = record.Count("num_sources"),
                .offsets = &RequireColumn(record, "offsets", Heat::kTopology),
                .neighbors = &RequireColumn(record, "neighbors", of_lists),
                .weights = OpenColumn(record, "weights", Heat::kTopology),
                .cumulative_weights = nullptr,
                .weight_offsets = nullptr,
                .features = {}};
  const uint64_t count = record.Count("count");
  type.offsets->Expect(type.num_sources + 1, {DType::kUInt64});
  type.neighbors->Expect(count, {DType::kUInt32, DType::kUInt64});
  if (type.weights) {
    type.weights->Expect(count, {DType::kFloat32});
    type.cumulative_weights = &RequireColumn(record, "cumulative_weights", Heat::kTopology);
    type.cumulative_weights->Expect(count, {DType::kFloat64});
    type.weight_offsets = &RequireColumn(record, "weight_offsets", Heat::kSeedsOnly);
    type.weight_offsets->Expect(type.num_sources + 1, {DType::kFloat64});
  }
  edge_types_.push_back(type);
  AddTimeline(record);
}

void Graph::AddTimeline(const Record& record) {
  EdgeType& type = timelines_.emplace_back(edge_types_.back());
  type.weights = type.cumulative_weights = type.weight_offsets = nullptr;
  if (!record.Has("times")) return;
  const uint64_t count = type.neighbors->rows();
  type.times = &RequireColumn(record, "times", Heat::kTopology);
  type.times->Expect(count, {DType::kInt64});
  type.neighbors = &RequireColumn(record, "neighbors_by_time", Heat::kTopology);
  type.neighbors->Expect(count, {DType::kUInt32, DType::kUInt64});
  type.stored_rows = OpenColumn(record, "stored_rows", Heat::kSeedsOnly);
  if (type.stored_rows) type.stored_rows->Expect(count, {DType::kUInt32, DType::kUInt64});
  type.has_timeless = record.Integer("has_timeless");
  type.hides_timeless = record.Has("hides_timeless");
  type.has_dated = !record.Has("all_timeless");
}

void Graph::AddEdgeFeature(const Record& record) {
  if (edge_types_.empty()) Fail(Fault::kStore, "The manifest of ", path_, " has no edge type.");
  edge_types_.back().features[record.Text("name")] = &RequireColumn(record, "values", Heat::kSeedsOnly);
  timelines_.back().features = edge_types_.back().features;
}

void Graph::AddPairs(const Record& record) {
  const Column& ends = RequireColumn(record, "ends", Heat::kSeedsOnly);
  const bool holds_vertices = ends.dtype() == DType::kUInt32 || ends.dtype() == DType::kUInt64;
  if (ends.width() > 2 || !holds_vertices) ends.FailCorrupt("its rows are no pairs of vertices");
  pairs_ = {
      &ends, OpenColumn(record, "relations", Heat::kSeedsOnly), OpenColumn(record, "times", Heat::kSeedsOnly), {}};
  if (pairs_->times) pairs_->times->Expect(ends.rows(), {DType::kInt64});
  if (pairs_->relations) pairs_->relations->Expect(ends.rows(), {DType::kUInt8});
}

const PairTable& Graph::pairs() const {
  if (!pairs_) Fail(Fault::kArgument, path_, " has no pairs. `tfcurva.split_edges` gives a graph that has.");
  return *pairs_;
}

void Graph::AddFeature(const Record& record) {
  VertexType& type = LastVertexType();
  const Feature feature{
      &RequireColumn(record, "values", record.Integer("is_label") ? Heat::kSeedsOnly : Heat::kFeature),
      OpenColumn(record, "row_of_vertex", Heat::kEveryVertex), record.Has("knows")};
  if (feature.row_of_vertex) feature.row_of_vertex->Expect(type.count, {DType::kUInt32, DType::kUInt64});
  type.features[record.Text("name")] = feature;
}

const Column* Graph::OpenColumn(const Record& record, const std::string& name, Heat heat) {
  return record.Has(name) ? &RequireColumn(record, name, heat) : nullptr;
}

const Column& Graph::RequireColumn(const Record& record, const std::string& name, Heat heat) {
  const auto description = column_descriptions_.find(record.Text(name));
  if (description == column_descriptions_.end()) {
    Fail(Fault::kStore, "The manifest of ", path_, " does not describe ", record.Text(name), ".");
  }
  if (const auto open = columns_by_file_.find(description->first); open != columns_by_file_.end()) return *open->second;
  Column& column = columns_.emplace_back(*files_.at(description->first), description->second,
                                         heat == Heat::kFeature ? *feature_ring_ : *topology_ring_);
  cache_->Add(column, heat);
  columns_by_file_[description->first] = &column;
  return column;
}

VertexType& Graph::LastVertexType() {
  if (vertex_types_.empty()) Fail(Fault::kStore, "The manifest of ", path_, " has no vertex type.");
  return vertex_types_.back();
}

std::vector<const VertexType*> Graph::SelectVertexTypes(std::span<const int64_t> numbers) const {
  return Select(vertex_types_, numbers, "vertex", path_);
}

std::vector<const EdgeType*> Graph::SelectEdgeTypes(std::span<const int64_t> numbers, bool by_time) const {
  return Select(by_time ? timelines_ : edge_types_, numbers, "edge", path_);
}

}  // namespace tfcurva
