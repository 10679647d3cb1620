// One layer's aggregation over all neighbours, for a range of vertices: the heart of layer-by-layer inference.
#pragma once
#include "core/graph/graph.h"

namespace tfcurva {

struct PoolingJob {
  const Column& rows;  // float32, one for each vertex.
  Vertex first;
  uint64_t count;
  bool take_max;           // Or else the sum. The max starts from 0.
  uint64_t edges_at_once;  // Each so many edges share one pass over `rows`, and take 16 bytes each.
  float* pooled;           // [count, width]
  int64_t* degrees;        // [count]
};

void PoolNeighbors(const Graph& graph, const PoolingJob& job);

}  // namespace tfcurva
