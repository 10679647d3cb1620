// An open store: its columns, its rings, its cache and its counters. Both bindings open graphs
// through one registry, so all who give the same description share all of these. Thread safe.
#pragma once
#include <deque>
#include <map>
#include <optional>

#include "core/graph/cache.h"
#include "core/graph/store_files.h"

namespace tfcurva {

// A vertex's position in the store. Vertices lie type after type, and within a type by ascending id.
using Vertex = uint64_t;

// Microseconds. What has kNoTime comes before every time.
using Time = int64_t;
inline constexpr Time kNoTime = INT64_MIN, kEndOfTime = INT64_MAX;

struct Feature {
  const Column* values;
  const Column* row_of_vertex;  // Null where rows lie in the order of the vertices, or of the edges.
  bool knows_all_time = false;  // Whether it was computed from rows of any time.
};

struct VertexType {
  std::string name;
  Vertex first;
  uint64_t count;
  int64_t first_id, last_id;
  const Column* ids;                 // Null where the ids run from first_id without a gap.
  const Column* cumulative_weights;  // Null where all weigh the same.
  const Column* times;               // Null where none has a time.
  std::map<std::string, Feature> features;
  std::map<std::string, const Column*> splits;

  bool Holds(Vertex vertex) const { return vertex - first < count; }
};

// CSR over the vertices from `first_source` on. Each list ascends, by neighbour or, in a timeline, by time.
struct EdgeType {
  std::string name;
  uint32_t number;
  Vertex first_source;
  uint64_t num_sources;
  const Column *offsets, *neighbors;
  const Column* weights;             // Null where all weigh 1.
  const Column* cumulative_weights;  // With `weights`. Starts again at each source, which keeps it precise.
  const Column* weight_offsets;      // With `weights`. The total weight before each entry of `offsets`.
  std::map<std::string, const Column*> features;
  // Only a timeline has these.
  const Column* times = nullptr;        // From when on each edge can be seen.
  const Column* stored_rows = nullptr;  // Each edge's row in `features`, if there are any.
  bool has_timeless = false;            // Whether some of `times` are kNoTime.
  bool hides_timeless = false;          // Whether those edges are of unknown time, which a forecast must not see.
  bool has_dated = false;               // Whether some are not, so that there are latest ones.

  bool MayLeave(Vertex vertex) const { return vertex - first_source < num_sources; }
};

// Edges or labels that are to be predicted, and so are seeds. Only a view of a store has them.
struct PairTable {
  const Column* ends;       // A source and a target in each row, or the one vertex of a label.
  const Column* relations;  // Null where there is one relation.
  const Column* times;      // Null where the rows have none.
  std::map<std::string, const Column*> features;
};

class Graph {
 public:
  // The open graph of this description, or null.
  static std::shared_ptr<Graph> Find(const std::string& description);
  static std::shared_ptr<Graph> Open(const std::string& description);
  // For the registry. Call Open.
  explicit Graph(const std::vector<Record>& description);

  const std::string& path() const { return path_; }
  const StoreFiles& files() const { return files_; }
  uint64_t num_vertices() const { return num_vertices_; }
  const std::vector<VertexType>& vertex_types() const { return vertex_types_; }
  const std::vector<EdgeType>& edge_types() const { return edge_types_; }
  const VertexType& TypeOf(Vertex vertex) const {
    return *(std::ranges::upper_bound(vertex_types_, vertex, {}, &VertexType::first) - 1);
  }
  // Throws if there are none.
  const PairTable& pairs() const;
  // Each type once, in the order given; all types if none is. Throws on an unknown one.
  std::vector<const VertexType*> SelectVertexTypes(std::span<const int64_t> numbers) const;
  // With `by_time` they are timelines, which have no weights. A type without times is its own.
  std::vector<const EdgeType*> SelectEdgeTypes(std::span<const int64_t> numbers, bool by_time = false) const;

  uint64_t memory_bytes() const { return memory_bytes_; }
  // The least `memory` that leaves `bytes` beside the rings' buffers.
  static uint64_t MemoryFor(uint64_t bytes);
  Ring& scratch_ring() const { return *scratch_ring_; }
  Cache& cache() const { return *cache_; }
  Stats& stats() const { return stats_; }
  // How many bytes of a sequential read cost as much as one random read, on the store's device.
  double RequestBytes() const;
  std::string Reader() const { return feature_ring_->Reader(); }

 private:
  void AddVertexType(const Record& record);
  void AddEdgeType(const Record& record);
  void AddTimeline(const Record& record);
  void AddEdgeFeature(const Record& record);
  void AddPairs(const Record& record);
  void AddFeature(const Record& record);
  // Opens the column that `record` refers to under `name`. Null if it refers to none.
  const Column* OpenColumn(const Record& record, const std::string& name, Heat heat);
  const Column& RequireColumn(const Record& record, const std::string& name, Heat heat);
  VertexType& LastVertexType();

  std::string path_;
  StoreFiles files_;
  uint64_t memory_bytes_, num_vertices_ = 0;
  mutable Stats stats_;
  mutable std::optional<Ring> topology_ring_, feature_ring_, scratch_ring_;
  mutable std::optional<Cache> cache_;
  std::map<std::string, Record> column_descriptions_;
  std::deque<Column> columns_;
  std::map<std::string, const Column*> columns_by_file_;  // Packed features share their row numbers.
  std::vector<VertexType> vertex_types_;
  std::vector<EdgeType> edge_types_, timelines_;
  std::optional<PairTable> pairs_;
};

}  // namespace tfcurva
