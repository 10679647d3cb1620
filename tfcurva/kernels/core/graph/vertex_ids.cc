#include "core/graph/vertex_ids.h"

#include "core/base/error.h"
#include "core/graph/search.h"

namespace tfcurva {
namespace {

constexpr Vertex kUnknown = UINT64_MAX;

void FindInType(const VertexType& type, std::span<const int64_t> ids, std::vector<Vertex>& vertices) {
  std::vector<size_t> slots;
  std::vector<Search<int64_t>> searches;
  for (size_t slot = 0; slot < ids.size(); ++slot) {
    if (vertices[slot] != kUnknown || ids[slot] < type.first_id || ids[slot] > type.last_id) continue;
    const uint64_t distance = static_cast<uint64_t>(ids[slot]) - type.first_id;
    if (type.ids) {
      slots.push_back(slot);
      searches.push_back({1, type.count, ids[slot]});
    } else if (distance < type.count) {
      vertices[slot] = type.first + distance;
    }
  }
  if (searches.empty()) return;
  UpperBounds<int64_t>(*type.ids, searches);
  std::vector<uint64_t> rows;
  for (const auto& search : searches) rows.push_back(search.low - 1);
  const std::vector<int64_t> found = type.ids->Gather<int64_t>(rows);
  for (size_t i = 0; i < slots.size(); ++i) {
    if (found[i] == ids[slots[i]]) vertices[slots[i]] = type.first + rows[i];
  }
}

}  // namespace

std::vector<Vertex> FindVertices(const Graph& graph, std::span<const int64_t> ids) {
  CheckBatchLimit(ids.size(), "vertices");
  std::vector<Vertex> vertices(ids.size(), kUnknown);
  for (const VertexType& type : graph.vertex_types()) {
    if (type.count > 0) FindInType(type, ids, vertices);
  }
  if (const size_t slot = std::ranges::find(vertices, kUnknown) - vertices.begin(); slot < ids.size()) {
    Fail(Fault::kArgument, "Unknown vertex id ", ids[slot], " at position ", slot, ": ", graph.path(),
         " has no such vertex. `graph.ids(keys)` translates your own keys to ids.");
  }
  return vertices;
}

}  // namespace tfcurva
