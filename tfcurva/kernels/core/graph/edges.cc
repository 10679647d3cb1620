#include "core/graph/edges.h"

#include "core/base/error.h"
#include "core/graph/search.h"

namespace tfcurva {
namespace {

template <class Stored>
std::vector<uint64_t> FindAmong(const Column& neighbors, std::span<const Edges> lists,
                                std::span<const Vertex> targets) {
  std::vector<Search<Stored>> searches;
  searches.reserve(lists.size());
  for (size_t i = 0; i < lists.size(); ++i) {
    searches.push_back({lists[i].first, lists[i].first + lists[i].degree, static_cast<Stored>(targets[i])});
  }
  UpperBounds<Stored>(neighbors, searches);
  RowList last_not_above;
  for (size_t i = 0; i < lists.size(); ++i) {
    if (searches[i].low > lists[i].first) last_not_above.Add(searches[i].low - 1, i);
  }
  std::vector<uint64_t> rows(lists.size(), kNoEdge);
  neighbors.Visit({&last_not_above, 1}, [&](size_t, size_t i, const char* bytes) {
    const uint32_t slot = last_not_above.slot(i);
    if (Load<Stored>(bytes) == targets[slot]) rows[slot] = last_not_above.row(i);
  });
  return rows;
}

}  // namespace

RowList SourceRows(const EdgeType& type, std::span<const Vertex> vertices) {
  RowList rows;
  rows.Reserve(vertices.size());
  for (size_t slot = 0; slot < vertices.size(); ++slot) {
    if (type.MayLeave(vertices[slot])) rows.Add(vertices[slot] - type.first_source, slot);
  }
  return rows;
}

void FailBadOffsets(const EdgeType& type, uint64_t row, uint64_t first, uint64_t end) {
  type.offsets->FailCorrupt(
      Concat("row ", row, " points at edges ", first, " to ", end, " of ", type.neighbors->rows()));
}

std::vector<Edges> EdgesOf(const EdgeType& type, std::span<const Vertex> vertices) {
  std::vector<Edges> edges(vertices.size());
  RowList rows = SourceRows(type, vertices);
  VisitEdges(type, {&rows, 1}, [&](size_t, uint32_t slot, Edges found) { edges[slot] = found; });
  return edges;
}

std::vector<uint64_t> FindEdges(const EdgeType& type, std::span<const Vertex> sources,
                                std::span<const Vertex> targets) {
  const auto find = type.neighbors->dtype() == DType::kUInt32 ? FindAmong<uint32_t> : FindAmong<uint64_t>;
  return find(*type.neighbors, EdgesOf(type, sources), targets);
}

std::vector<Vertex> SourcesOf(const Graph& graph, const EdgeType& type, std::span<const uint64_t> rows) {
  std::vector<Search<uint64_t>> searches;
  for (const uint64_t row : rows) searches.push_back({1, std::max<uint64_t>(type.num_sources, 1), row});
  UpperBounds<uint64_t>(*type.offsets, searches);
  std::vector<Vertex> sources;
  for (const auto& search : searches) {
    if (sources.emplace_back(type.first_source + search.low - 1) >= graph.num_vertices()) {
      type.offsets->FailCorrupt("it has more sources than there are vertices");
    }
  }
  return sources;
}

std::vector<Vertex> TargetsOf(const Graph& graph, const EdgeType& type, std::span<const uint64_t> rows) {
  RowList list;
  list.Reserve(rows.size());
  for (size_t slot = 0; slot < rows.size(); ++slot) list.Add(rows[slot], slot);
  type.neighbors->Follow({&list, 1}, graph.num_vertices());
  std::vector<Vertex> targets(rows.size());
  for (size_t i = 0; i < list.size(); ++i) targets[list.slot(i)] = list.row(i);
  return targets;
}

}  // namespace tfcurva
