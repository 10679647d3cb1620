// Fills one read of a batch, a row per item, from the columns of the store. Thread safe.
#pragma once
#include "core/sampling/sample.h"

namespace tfcurva {

struct RowCounts {
  uint64_t wanted, cached;
};

// One stored column's share of a read. It serves the items from `first_item` on.
struct FeatureSource {
  enum class Decoding { kConvert, kRounded, kPickColumns, kOneHot, kDegree };

  // The items that it serves, as (number from `first_item`, position in `items`).
  RowList Served(std::span<const uint64_t> items) const;
  // The same, as stored rows.
  RowList Rows(std::span<const uint64_t> items) const;
  // Reads and places these rows. Returns how many of them memory served.
  uint64_t Copy(RowList& rows, char* out) const;
  bool IsInMemory() const {
    return feature.values->IsResident() && (!feature.row_of_vertex || feature.row_of_vertex->IsResident());
  }
  // A degree is the difference of two offsets in a row.
  uint64_t RowsPerItem() const { return decoding == Decoding::kDegree ? 2 : 1; }
  // The part of an item's stored rows that Place uses.
  uint64_t StoredBytes() const {
    const Rounding* rounding = feature.values->rounding();
    if (rounding == nullptr) return count * SizeOf(feature.values->dtype());
    return rounding->wide.empty() ? count : rounding->RowBytes();
  }
  // How many values of an output row it fills.
  uint64_t PlacedWidth() const { return decoding == Decoding::kPickColumns ? part->width : count; }
  // Converts a stored row into its place in the output.
  void Place(const char* stored, char* out, uint32_t slot) const {
    char* to = out + slot * out_row_bytes + out_offset;
    decoding == Decoding::kConvert ? convert(stored, to, count) : Decode(stored, to);
  }
  void Decode(const char* stored, char* to) const;
  // A stored row's values, for a read of float32: where they are, or in `room`, which starts as zeros.
  const float* AsFloats(const char* stored, float* room) const {
    if (decoding == Decoding::kRounded) {
      feature.values->rounding()->Decode(stored, 0, count, room);
    } else if (decoding != Decoding::kConvert) {
      Decode(stored, reinterpret_cast<char*>(room));
    } else if (feature.values->dtype() != DType::kFloat32) {
      convert(stored, reinterpret_cast<char*>(room), count);
    } else {
      return reinterpret_cast<const float*>(stored);
    }
    return room;
  }

  uint64_t first_item, num_items;
  Feature feature;
  Decoding decoding;
  Converter convert;
  uint64_t count;  // Stored elements.
  const PartSpec* part;
  uint64_t out_offset, out_row_bytes, out_element_bytes;
};

// Where a batch's stored rows come from. This one reads them there and then, and a sweep has its own.
class RowSupply {
 public:
  explicit RowSupply(BufferPool pool = BufferPool()) : pool_(std::move(pool)) {}
  virtual ~RowSupply() = default;

  // Puts one source's rows for these items in their places.
  virtual RowCounts Place(const FeatureSource& source, std::span<const uint64_t> items, char* out) const;
  // Enters their addresses in `held`.
  virtual RowCounts Hold(const FeatureSource& source, std::span<const uint64_t> items, HeldRows& held) const;

 protected:
  const BufferPool pool_;
};

class FeatureReader {
 public:
  // Throws on an unknown name, a width above the stored one, or floats asked for as integers.
  // With `by_time`, the items are of a sample whose seeds have times.
  FeatureReader(const Graph& graph, ReadSpec spec, bool by_time = false);
  FeatureReader(const FeatureReader&) = delete;

  const ReadSpec& spec() const { return spec_; }
  uint64_t row_bytes() const { return row_bytes_; }
  const std::vector<FeatureSource>& sources() const { return sources_; }

  void Read(std::span<const uint64_t> items, char* out, const RowSupply& supply = RowSupply()) const;
  // For a read of pooled neighbours.
  void Pool(const Sample& sample, char* out, const RowSupply& supply) const;
  // Takes the sample's hidden edges off the degrees that were read, which would otherwise betray them.
  void DiscountHidden(const Sample& sample, char* out) const;

 private:
  void Count(const FeatureSource& source, RowCounts counts) const;
  void AddPart(const PartSpec& part, uint64_t out_offset);
  void AddTimes(const PartSpec& part);
  const EdgeType& Relation(int64_t number) const { return *graph_.SelectEdgeTypes({&number, 1}, by_time_)[0]; }
  void AddField(const PartSpec& part, uint64_t out_offset);
  // Returns the width that this column can fill.
  uint64_t AddValues(const PartSpec& part, uint64_t out_offset, uint64_t first, uint64_t count, Feature feature);
  FeatureSource& AddSource(const PartSpec& part, uint64_t out_offset, uint64_t first, uint64_t count, Feature feature);
  // Writes what no column holds: ids and positions that are computed, and blanks where a type lacks a field.
  void Prefill(std::span<const uint64_t> items, char* out) const;

  const Graph& graph_;
  const ReadSpec spec_;
  const uint64_t row_bytes_;
  const bool by_time_;
  std::vector<const VertexType*> vertex_types_;  // Those that its items may have.
  std::vector<FeatureSource> sources_;
  bool has_blanks_ = false;
  float blank_;
};

// A read of the first `width` values of one field, for vertices of any type.
ReadSpec FieldRead(const std::string& field, uint64_t width, DType dtype);
std::vector<int64_t> IdsOf(const Graph& graph, std::span<const Vertex> vertices);

}  // namespace tfcurva
