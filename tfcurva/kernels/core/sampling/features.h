// Fills one output of a batch, a row per vertex, from the columns of every vertex type. Thread safe.
#pragma once
#include "core/graph/graph.h"
#include "core/sampling/request.h"

namespace tfcurva {

struct RowCounts {
  uint64_t wanted, cached;
};

// One stored column's share of an output.
struct FeatureSource {
  // The stored rows of these vertices, with their positions in `vertices` as slots.
  RowList Rows(std::span<const Vertex> vertices) const;
  // Reads and places the rows of these vertices, each once.
  RowCounts Read(std::span<const Vertex> vertices, char* out) const;
  // Reads and places these rows. Returns how many of them memory served.
  uint64_t Copy(RowList& rows, char* out) const;
  bool IsInMemory() const {
    return feature.values->IsResident() && (!feature.row_of_vertex || feature.row_of_vertex->IsResident());
  }
  // The part of a stored row that Place uses.
  uint64_t StoredBytes() const { return count * SizeOf(feature.values->dtype()); }
  // Converts a stored row into its place in the output.
  void Place(const char* stored, char* out, uint32_t slot) const {
    char* to = out + slot * out_row_bytes + out_offset;
    num_classes == 0 ? convert(stored, to, count) : PlaceOneHot(stored, to);
  }
  void PlaceOneHot(const char* stored, char* to) const;

  const VertexType* type;
  Feature feature;
  Converter convert;
  uint64_t count;        // Elements to convert.
  uint64_t num_classes;  // Above 0 if a stored class index comes out one-hot.
  uint64_t out_offset, out_row_bytes;
};

// Places one source's rows for these vertices, from wherever a plan has them.
using SourceFiller = std::function<RowCounts(const FeatureSource&, std::span<const Vertex>, char* out)>;

class FeatureReader {
 public:
  // Throws on an unknown name, a width above the stored one, or floats asked for as integers.
  FeatureReader(const Graph& graph, const FeatureRequest& request);
  // Reads the vertices' ids, as a feature of width 1.
  explicit FeatureReader(const Graph& graph);

  uint64_t row_bytes() const { return row_bytes_; }
  const std::vector<FeatureSource>& sources() const { return sources_; }

  void Read(std::span<const Vertex> vertices, char* out, const SourceFiller& fill = &FeatureSource::Read) const;

 private:
  // Writes what no column holds: ids that are computed, and blanks where a type lacks a feature.
  void Prefill(std::span<const Vertex> vertices, char* out) const;
  void AddPart(const FeatureRequest& request, const FeatureRequest::Part& part, uint64_t out_offset);

  const Graph& graph_;
  uint64_t row_bytes_;
  std::vector<FeatureSource> sources_;
  bool reads_ids_ = false, has_blanks_ = false;
  float blank_ = 0;  // For class indices, -1: unlabelled.
};

std::vector<int64_t> IdsOf(const Graph& graph, std::span<const Vertex> vertices);

}  // namespace tfcurva
