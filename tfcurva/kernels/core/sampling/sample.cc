#include "core/sampling/sample.h"

namespace tfcurva {

Items::Items(const Graph& graph, const Sample& sample, const ItemSet& set) {
  if (set.kind == ItemSet::Kind::kPooled || set.kind == ItemSet::Kind::kPairs) {
    span_ = set.kind == ItemSet::Kind::kPooled ? sample.pooled : sample.pairs;
    return;
  }
  if (!set.type) {
    span_ = set.kind == ItemSet::Kind::kSeeds ? sample.seeds : sample.vertices;
    return;
  }
  if (set.kind == ItemSet::Kind::kEdges) {
    const Sample::Hop& hop = sample.hops[set.hop];
    for (size_t edge = 0; edge < hop.edges.size(); ++edge) {
      if (hop.relations[edge] == *set.type) chosen_.push_back(hop.edges[edge]);
    }
  } else {
    const VertexType& type = graph.vertex_types()[*set.type];
    for (const Vertex vertex : sample.vertices) {
      if (type.Holds(vertex)) chosen_.push_back(vertex);
    }
  }
  span_ = chosen_;
}

std::vector<int32_t> RowsOfItems(const Graph& graph, const Sample& sample, const ItemSet& set) {
  if (set.kind == ItemSet::Kind::kSeeds) return sample.rows;
  if (set.kind == ItemSet::Kind::kPairs) return {sample.rows.begin(), sample.rows.begin() + sample.pairs.size()};
  std::vector<int32_t> rows;
  if (set.kind == ItemSet::Kind::kEdges) {
    const Sample::Hop& hop = sample.hops[set.hop];
    for (size_t row = 0; row + 1 < hop.offsets.size(); ++row) {
      for (int32_t edge = hop.offsets[row]; edge < hop.offsets[row + 1]; ++edge) {
        if (hop.relations[edge] == *set.type) rows.push_back(row);
      }
    }
    return rows;
  }
  for (size_t row = 0; row < sample.vertices.size(); ++row) {
    if (!set.type || graph.vertex_types()[*set.type].Holds(sample.vertices[row])) rows.push_back(row);
  }
  return rows;
}

}  // namespace tfcurva
