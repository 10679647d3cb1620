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

}  // namespace tfcurva
