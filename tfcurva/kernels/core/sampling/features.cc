#include "core/sampling/features.h"

#include <set>

#include "core/base/error.h"
#include "core/sampling/pooling.h"

namespace tfcurva {
namespace {

constexpr float kNoClass = -1;

[[noreturn]] void FailUnknownFeature(const Graph& graph, const std::string& name) {
  std::set<std::string> names;
  for (const VertexType& type : graph.vertex_types()) {
    for (const auto& entry : type.features) names.insert(entry.first);
  }
  std::string known;
  for (const std::string& other : names) known += Concat(known.empty() ? "" : ", ", "'", other, "'");
  Fail(Fault::kArgument, "Unknown feature '", name, "'. ", graph.path(), " has: ", known.empty() ? "none" : known, ".");
}

void PlaceOneHot(const FeatureSource& source, const char* stored, char* to) {
  int64_t index;
  source.convert(stored, reinterpret_cast<char*>(&index), 1);
  if (index >= static_cast<int64_t>(source.part->width)) {
    Fail(Fault::kArgument, "A label in ", source.feature.values->path(), " is class ", index, ", but `label_dim` is ",
         source.part->width, ". Give the number of classes.");
  }
  if (index >= 0) reinterpret_cast<float*>(to)[index] = 1;
}

// By way of the stack, since the source's converter can write around the cache.
void DecodeFloats(const FeatureSource& source, const char* stored, uint64_t first, uint64_t count, char* to) {
  constexpr uint64_t kPiece = 1024;
  alignas(64) float values[kPiece];
  for (uint64_t done = 0; done < count; done += kPiece) {
    const uint64_t piece = std::min(kPiece, count - done);
    Vectorized([&] { source.feature.values->rounding()->Decode(stored, first + done, piece, values); });
    source.convert(reinterpret_cast<const char*>(values), to + done * sizeof(float), piece);
  }
}

// Converts `count` stored columns from `first` on.
void PlaceRun(const FeatureSource& source, const char* stored, uint64_t first, uint64_t count, char* to) {
  const Column& values = *source.feature.values;
  if (values.rounding() == nullptr) {
    source.convert(stored + first * SizeOf(values.dtype()), to, count);
  } else if (source.out_element_bytes == sizeof(float)) {
    DecodeFloats(source, stored, first, count, to);
  } else {
    values.rounding()->Decode(stored, first, count, reinterpret_cast<double*>(to));
  }
}

// Converts each run of consecutive columns at once.
void PlaceColumns(const FeatureSource& source, const char* stored, char* to) {
  const std::vector<int64_t>& columns = source.part->columns;
  for (size_t start = 0, end; start < columns.size(); start = end) {
    end = start + 1;
    if (columns[start] < 0) continue;
    while (end < columns.size() && columns[end] == columns[end - 1] + 1) ++end;
    PlaceRun(source, stored, columns[start], end - start, to + start * source.out_element_bytes);
  }
}

}  // namespace

RowList FeatureSource::Served(std::span<const uint64_t> items) const {
  const auto is_served = [&](uint64_t item) { return item - first_item < num_items; };
  RowList rows;
  rows.Reserve(std::ranges::count_if(items, is_served));
  for (size_t slot = 0; slot < items.size(); ++slot) {
    if (is_served(items[slot])) rows.Add(items[slot] - first_item, slot);
  }
  return rows;
}

RowList FeatureSource::Rows(std::span<const uint64_t> items) const {
  RowList rows = Served(items);
  if (feature.row_of_vertex) feature.row_of_vertex->Follow({&rows, 1}, feature.values->rows());
  return rows;
}

RowCounts RowSupply::Place(const FeatureSource& source, std::span<const uint64_t> items, char* out) const {
  RowList rows = source.Rows(items);
  return {rows.size(), source.Copy(rows, out)};
}

RowCounts RowSupply::Hold(const FeatureSource& source, std::span<const uint64_t> items, HeldRows& held) const {
  RowList rows = source.Rows(items);
  return {rows.size(), source.feature.values->Hold(rows, source.StoredBytes(), pool_, held)};
}

uint64_t FeatureSource::Copy(RowList& rows, char* out) const {
  const auto place = [&](size_t, size_t i, const char* stored) { Place(stored, out, rows.slot(i)); };
  return feature.values->Visit({&rows, 1}, place, RowsPerItem());
}

void FeatureSource::Decode(const char* stored, char* to) const {
  if (decoding == Decoding::kRounded) {
    PlaceRun(*this, stored, 0, count, to);
  } else if (decoding == Decoding::kOneHot) {
    PlaceOneHot(*this, stored, to);
  } else if (decoding == Decoding::kPickColumns) {
    PlaceColumns(*this, stored, to);
  } else {
    *reinterpret_cast<float*>(to) = Load<uint64_t>(stored + sizeof(uint64_t)) - Load<uint64_t>(stored);
  }
}

FeatureReader::FeatureReader(const Graph& graph, ReadSpec spec, bool by_time)
    : graph_(graph),
      spec_(std::move(spec)),
      row_bytes_(spec_.Width() * SizeOf(spec_.dtype)),
      by_time_(by_time),
      blank_(spec_.blank) {
  if (spec_.items.kind == ItemSet::Kind::kPooled && graph.vertex_types().size() > 1) {
    Fail(Fault::kArgument, "Pooling a hop needs one vertex type, but ", graph.path(), " has several.");
  }
  if (spec_.items.kind != ItemSet::Kind::kEdges && spec_.items.kind != ItemSet::Kind::kPairs) {
    std::vector<int64_t> numbers;
    if (spec_.items.type) numbers.push_back(*spec_.items.type);
    vertex_types_ = graph.SelectVertexTypes(numbers);
  }
  uint64_t out_offset = 0;
  for (const PartSpec& part : spec_.parts) {
    AddPart(part, out_offset);
    out_offset += part.width * SizeOf(spec_.dtype);
  }
}

void FeatureReader::AddPart(const PartSpec& part, uint64_t out_offset) {
  switch (part.kind) {
    case PartSpec::Kind::kValues:
    case PartSpec::Kind::kLabel:
      AddField(part, out_offset);
      break;
    case PartSpec::Kind::kDegree: {
      const EdgeType& type = Relation(part.relation);
      has_blanks_ = true;
      if (type.times) break;  // The sample has those at its rows' times.
      FeatureSource& source = AddSource(part, out_offset, type.first_source, type.num_sources, {type.offsets, nullptr});
      source.decoding = FeatureSource::Decoding::kDegree;
      source.count = source.RowsPerItem();
      break;
    }
    case PartSpec::Kind::kId:
      for (const VertexType* type : vertex_types_) {
        if (type->ids) AddSource(part, out_offset, type->first, type->count, {type->ids, nullptr});
      }
      break;
    case PartSpec::Kind::kAge:
      AddTimes(part);
      break;
    case PartSpec::Kind::kZeros:
      has_blanks_ = true;
      break;
    case PartSpec::Kind::kPosition:
      break;
  }
}

// They become ages once they have been read.
void FeatureReader::AddTimes(const PartSpec& part) {
  if (spec_.items.kind == ItemSet::Kind::kEdges) {
    const EdgeType& type = Relation(*spec_.items.type);
    if (type.times) AddSource(part, 0, 0, type.times->rows(), {type.times, nullptr});
  }
  for (const VertexType* type : vertex_types_) {
    if (type->times) AddSource(part, 0, type->first, type->count, {type->times, nullptr});
  }
}

void FeatureReader::AddField(const PartSpec& part, uint64_t out_offset) {
  uint64_t widest = 0;
  if (spec_.items.kind == ItemSet::Kind::kEdges) {
    const EdgeType& type = Relation(*spec_.items.type);
    const auto entry = type.features.find(part.field);
    if (entry == type.features.end()) {
      Fail(Fault::kArgument, "The relation ", type.name, " of ", graph_.path(), " has no feature '", part.field, "'.");
    }
    if (type.times && !type.stored_rows) type.times->FailCorrupt("its edges have features, but no rows of them");
    widest = AddValues(part, out_offset, 0, type.neighbors->rows(), {entry->second, type.stored_rows});
  } else if (spec_.items.kind == ItemSet::Kind::kPairs) {
    const PairTable& pairs = graph_.pairs();
    const auto entry = pairs.features.find(part.field);
    if (entry == pairs.features.end()) Fail(Fault::kArgument, "The pairs have no feature '", part.field, "'.");
    widest = AddValues(part, out_offset, 0, pairs.ends->rows(), {entry->second, nullptr});
  }
  for (const VertexType* type : vertex_types_) {
    const auto entry = type->features.find(part.field);
    if (entry == type->features.end()) {
      has_blanks_ = true;
    } else {
      widest = std::max(widest, AddValues(part, out_offset, type->first, type->count, entry->second));
    }
  }
  if (widest == 0) FailUnknownFeature(graph_, part.field);
  if (part.width > widest) {
    Fail(Fault::kArgument, "Feature '", part.field, "' is stored with width ", widest, ", but ", part.width,
         " was asked for.");
  }
}

uint64_t FeatureReader::AddValues(const PartSpec& part, uint64_t out_offset, uint64_t first, uint64_t count,
                                  Feature feature) {
  const Column& values = *feature.values;
  if (by_time_ && feature.knows_all_time) {
    Fail(Fault::kArgument, "Feature '", part.field,
         "' was computed over all time, so no seed with a time may read it.");
  }
  if (IsFloat(values.dtype()) && !IsFloat(spec_.dtype)) {
    Fail(Fault::kArgument, "Feature '", part.field, "' is stored as ", NameOf(values.dtype()),
         ", but a sparse feature must be an integer. List it under `dense_feature_names`.");
  }
  FeatureSource& source = AddSource(part, out_offset, first, count, feature);
  if (!part.columns.empty()) {
    const auto [least, most] = std::ranges::minmax(part.columns);
    if (most < 0 || static_cast<uint64_t>(most) >= values.width()) {
      Fail(Fault::kArgument, "Feature '", part.field, "' has no column ", most, ".");
    }
    source.decoding = FeatureSource::Decoding::kPickColumns;
    source.count = most + 1;
    has_blanks_ |= least < 0;
    return part.width;
  }
  has_blanks_ |= values.width() < part.width;
  const bool is_class_index = part.kind == PartSpec::Kind::kLabel && values.width() == 1 && !IsFloat(values.dtype());
  if (!is_class_index) return values.width();
  if (part.width == 1) {
    blank_ = kNoClass;
  } else {
    source.decoding = FeatureSource::Decoding::kOneHot;
    source.convert = ConverterFor(values.dtype(), DType::kInt64);
  }
  return part.width;
}

FeatureSource& FeatureReader::AddSource(const PartSpec& part, uint64_t out_offset, uint64_t first, uint64_t count,
                                        Feature feature) {
  using Decoding = FeatureSource::Decoding;
  const DType stored = feature.values->dtype();
  const bool is_pooled = spec_.items.kind == ItemSet::Kind::kPooled;
  sources_.push_back({.first_item = first,
                      .num_items = count,
                      .feature = feature,
                      .decoding = feature.values->rounding() ? Decoding::kRounded : Decoding::kConvert,
                      .convert = is_pooled ? CachedConverterFor(stored) : ConverterFor(stored, spec_.dtype),
                      .count = std::min(part.width, feature.values->width()),
                      .part = &part,
                      .out_offset = out_offset,
                      .out_row_bytes = row_bytes_,
                      .out_element_bytes = SizeOf(spec_.dtype)});
  return sources_.back();
}

void FeatureReader::Prefill(std::span<const uint64_t> items, char* out) const {
  if (has_blanks_) std::fill_n(reinterpret_cast<float*>(out), items.size() * row_bytes_ / sizeof(float), blank_);
  if (!spec_.IsVector()) return;
  const bool wants_ids = spec_.parts.front().kind == PartSpec::Kind::kId;
  int64_t* numbers = reinterpret_cast<int64_t*>(out);
  if (spec_.parts.front().kind == PartSpec::Kind::kAge) {
    std::fill_n(numbers, items.size(), kNoTime);
    return;
  }
  for (const VertexType* type : vertex_types_) {
    if (wants_ids && type->ids) continue;
    const uint64_t first_number = wants_ids ? type->first_id : 0;
    for (size_t slot = 0; slot < items.size(); ++slot) {
      if (type->Holds(items[slot])) numbers[slot] = first_number + (items[slot] - type->first);
    }
  }
}

void FeatureReader::Read(std::span<const uint64_t> items, char* out, const RowSupply& supply) const {
  Prefill(items, out);
  for (const FeatureSource& source : sources_) Count(source, supply.Place(source, items, out));
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void FeatureReader::Pool(const Sample& sample, char* out, const RowSupply& supply) const {
  Prefill(sample.vertices, out);
  const Sample::Hop& hop = sample.hops.back();
  for (const FeatureSource& source : sources_) {
    HeldRows held;
    held.by_slot.resize(hop.offsets.back());
    Count(source, supply.Hold(source, sample.pooled, held));
    PoolRows(source, hop, held.by_slot, out);
  }
}

void FeatureReader::DiscountHidden(const Sample& sample, char* out) const {
  std::vector<int32_t> rows;
  for (const FeatureSource& source : sources_) {
    if (source.decoding != FeatureSource::Decoding::kDegree || sample.hidden.empty()) continue;
    if (rows.empty()) rows = RowsOfItems(graph_, sample, spec_.items);
    std::vector<uint64_t> counts(sample.hidden.back().row + 1);  // Only seeds hide edges, and their rows come first.
    for (const HiddenEdges& hidden : sample.hidden) {
      if (hidden.relation == source.part->relation) counts[hidden.row] += hidden.edges.degree;
    }
    for (size_t slot = 0; slot < rows.size(); ++slot) {
      if (rows[slot] >= std::ssize(counts)) continue;
      *reinterpret_cast<float*>(out + slot * row_bytes_ + source.out_offset) -= counts[rows[slot]];
    }
  }
}

void FeatureReader::Count(const FeatureSource& source, RowCounts counts) const {
  if (source.part->field.empty()) return;
  graph_.stats().feature_rows += counts.wanted;
  graph_.stats().feature_rows_cached += counts.cached;
}

ReadSpec FieldRead(const std::string& field, uint64_t width, DType dtype) {
  return {field, dtype, {ItemSet::Kind::kVertices, std::nullopt}, {{PartSpec::Kind::kValues, field, width}}};
}

std::vector<int64_t> IdsOf(const Graph& graph, std::span<const Vertex> vertices) {
  const ReadSpec spec{"", DType::kInt64, {ItemSet::Kind::kVertices, std::nullopt}, {{PartSpec::Kind::kId}}};
  std::vector<int64_t> ids(vertices.size());
  FeatureReader(graph, spec).Read(vertices, reinterpret_cast<char*>(ids.data()));
  return ids;
}

}  // namespace tfcurva
