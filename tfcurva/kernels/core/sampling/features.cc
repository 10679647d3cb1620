#include "core/sampling/features.h"

#include <set>

#include "core/base/error.h"
#include "core/graph/vertex_ids.h"

namespace tfcurva {
namespace {

[[noreturn]] void FailUnknownFeature(const Graph& graph, const std::string& name) {
  std::set<std::string> names;
  for (const VertexType& type : graph.vertex_types()) {
    for (const auto& entry : type.features) names.insert(entry.first);
  }
  std::string known;
  for (const std::string& other : names) known += Concat(known.empty() ? "" : ", ", "'", other, "'");
  Fail(Fault::kArgument, "Unknown feature '", name, "'. ", graph.path(), " has: ", known.empty() ? "none" : known, ".");
}

}  // namespace

RowList FeatureSource::Rows(std::span<const Vertex> vertices) const {
  RowList rows = RowsOfType(*type, vertices);
  if (feature.row_of_vertex) feature.row_of_vertex->Follow({&rows, 1}, feature.values->rows());
  return rows;
}

RowCounts FeatureSource::Read(std::span<const Vertex> vertices, char* out) const {
  RowList rows = Rows(vertices);
  return {rows.size(), Copy(rows, out)};
}

uint64_t FeatureSource::Copy(RowList& rows, char* out) const {
  return feature.values->Visit({&rows, 1},
                               [&](size_t, size_t i, const char* stored) { Place(stored, out, rows.slot(i)); });
}

void FeatureSource::PlaceOneHot(const char* stored, char* to) const {
  int64_t index;
  convert(stored, reinterpret_cast<char*>(&index), 1);
  if (index >= static_cast<int64_t>(num_classes)) {
    Fail(Fault::kArgument, "A label in ", feature.values->path(), " is class ", index, ", but `label_dim` is ",
         num_classes, ". Give the number of classes.");
  }
  if (index >= 0) reinterpret_cast<float*>(to)[index] = 1;
}

FeatureReader::FeatureReader(const Graph& graph, const FeatureRequest& request)
    : graph_(graph), row_bytes_(request.Width() * SizeOf(request.dtype())) {
  uint64_t out_offset = 0;
  for (const FeatureRequest::Part& part : request.parts) {
    AddPart(request, part, out_offset);
    out_offset += part.width * SizeOf(request.dtype());
  }
}

FeatureReader::FeatureReader(const Graph& graph) : graph_(graph), row_bytes_(sizeof(int64_t)), reads_ids_(true) {
  const Converter copy = ConverterFor(DType::kInt64, DType::kInt64);
  for (const VertexType& type : graph.vertex_types()) {
    if (type.ids) sources_.push_back({&type, {type.ids, nullptr}, copy, 1, 0, 0, row_bytes_});
  }
}

void FeatureReader::AddPart(const FeatureRequest& request, const FeatureRequest::Part& part, uint64_t out_offset) {
  uint64_t widest = 0;
  for (const VertexType& type : graph_.vertex_types()) {
    const auto entry = type.features.find(part.name);
    if (entry == type.features.end()) {
      has_blanks_ = true;
      continue;
    }
    const Column& values = *entry->second.values;
    if (IsFloat(values.dtype()) && !IsFloat(request.dtype())) {
      Fail(Fault::kArgument, "Feature '", part.name, "' is stored as ", NameOf(values.dtype()),
           ", but a sparse feature must be an integer. List it under `dense_feature_names`.");
    }
    const bool class_index = request.is_label() && values.width() == 1 && !IsFloat(values.dtype());
    const bool one_hot = class_index && part.width > 1;
    if (class_index && !one_hot) blank_ = -1;
    has_blanks_ |= values.width() < part.width;
    widest = std::max(widest, one_hot ? part.width : values.width());
    sources_.push_back({&type, entry->second, ConverterFor(values.dtype(), one_hot ? DType::kInt64 : request.dtype()),
                        std::min(part.width, values.width()), one_hot ? part.width : 0, out_offset, row_bytes_});
  }
  if (widest == 0) FailUnknownFeature(graph_, part.name);
  if (part.width > widest) {
    Fail(Fault::kArgument, "Feature '", part.name, "' is stored with width ", widest, ", but ", part.width,
         " was asked for.");
  }
}

void FeatureReader::Prefill(std::span<const Vertex> vertices, char* out) const {
  if (has_blanks_) std::fill_n(reinterpret_cast<float*>(out), vertices.size() * row_bytes_ / sizeof(float), blank_);
  if (!reads_ids_) return;
  int64_t* ids = reinterpret_cast<int64_t*>(out);
  for (const VertexType& type : graph_.vertex_types()) {
    for (size_t slot = 0; type.ids == nullptr && slot < vertices.size(); ++slot) {
      if (type.Holds(vertices[slot])) ids[slot] = type.first_id + (vertices[slot] - type.first);
    }
  }
}

void FeatureReader::Read(std::span<const Vertex> vertices, char* out, const SourceFiller& fill) const {
  Prefill(vertices, out);
  for (const FeatureSource& source : sources_) {
    const RowCounts counts = fill(source, vertices, out);
    if (reads_ids_) continue;
    graph_.stats().feature_rows += counts.wanted;
    graph_.stats().feature_rows_cached += counts.cached;
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

std::vector<int64_t> IdsOf(const Graph& graph, std::span<const Vertex> vertices) {
  std::vector<int64_t> ids(vertices.size());
  FeatureReader(graph).Read(vertices, reinterpret_cast<char*>(ids.data()));
  return ids;
}

}  // namespace tfcurva
