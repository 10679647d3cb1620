#include "core/queries/pooling.h"

#include <numeric>

#include "core/base/error.h"
#include "core/graph/edges.h"

namespace tfcurva {
namespace {

// `edges` holds (neighbour, vertex).
void Absorb(const PoolingJob& job, RowList& edges) {
  constexpr size_t kPrefetchDistance = 8;
  const uint64_t width = job.rows.width();
  job.rows.Visit({&edges, 1}, [&](size_t, size_t i, const char* row) {
    const float* soon = job.pooled + edges.slot(std::min(i + kPrefetchDistance, edges.size() - 1)) * width;
    for (uint64_t k = 0; k < std::min<uint64_t>(width, 128); k += 16) __builtin_prefetch(soon + k, 1);
    float* __restrict to = job.pooled + edges.slot(i) * width;
    const float* __restrict from = reinterpret_cast<const float*>(row);
    if (job.take_max) {
      for (uint64_t k = 0; k < width; ++k) to[k] = std::max(to[k], from[k]);
    } else {
      for (uint64_t k = 0; k < width; ++k) to[k] += from[k];
    }
  });
}

}  // namespace

void PoolNeighbors(const Graph& graph, const PoolingJob& job) {
  CheckBatchLimit(job.count, "vertices");
  if (job.rows.dtype() != DType::kFloat32 || job.edges_at_once == 0) Fail(Fault::kArgument, "Pooling needs floats.");
  std::fill_n(job.pooled, job.count * job.rows.width(), 0);
  std::fill_n(job.degrees, job.count, 0);
  std::vector<Vertex> vertices(job.count);
  std::iota(vertices.begin(), vertices.end(), job.first);
  for (const EdgeType& type : graph.edge_types()) {
    const std::vector<Edges> lists = EdgesOf(type, vertices);
    uint64_t left = 0;
    for (const Edges& list : lists) left += list.degree;
    RowList edges;
    for (size_t slot = 0; slot < lists.size(); ++slot) {
      job.degrees[slot] += lists[slot].degree;
      for (uint64_t rank = 0; rank < lists[slot].degree; ++rank) {
        if (edges.size() == 0) edges.Reserve(std::min(left, job.edges_at_once));
        edges.Add(lists[slot].first + rank, slot);
        if (--left > 0 && edges.size() < job.edges_at_once) continue;
        type.neighbors->Follow({&edges, 1}, graph.num_vertices());
        Absorb(job, edges);
        edges = {};
      }
    }
  }
}

}  // namespace tfcurva
