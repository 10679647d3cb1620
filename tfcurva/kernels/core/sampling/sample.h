// A batch without its features, and the sets of items in it that reads fill rows for.
#pragma once
#include "core/base/random.h"
#include "core/sampling/hidden_edges.h"
#include "core/sampling/spec.h"

namespace tfcurva {

// All that one batch is a function of.
struct Seeds {
  std::vector<int64_t> ids, shape;
  Key key;
  bool operator==(const Seeds&) const = default;
};

struct Sample {
  struct Hop {
    std::vector<int32_t> offsets, neighbors;
    // The rest are by edge, and empty unless the spec needs them.
    std::vector<float> weights, shares, totals;
    std::vector<uint8_t> relations;  // As the store numbers them.
    std::vector<uint64_t> edges;     // Rows of the relation's columns.
  };

  std::vector<Vertex> seeds;
  std::vector<Vertex> vertices;     // One per row of the batch's features.
  std::vector<int32_t> rows;        // The seeds' rows (blocks), or those of every tree's vertices (sparse).
  std::vector<float> tree_weights;  // Dense and sparse.
  std::vector<Hop> hops;            // Blocks.
  std::vector<Vertex> pooled;       // The neighbour of each edge of a pooled hop.
  // Where the seeds are pairs.
  std::vector<uint64_t> pairs;
  std::vector<uint8_t> pair_relations;
  std::vector<HiddenEdges> hidden;
  std::vector<int64_t> pair_of_row;  // While pairs that are kept apart are sampled: the place of each row's pair.
  // Where the seeds have times.
  std::vector<Time> seed_times, times;  // Of each seed, and of each row.
  // For each timeline, the degrees at those times: of the first rows, leaving out those that are no source of it.
  std::vector<std::vector<float>> degrees;
};

// The vertices, edges or pairs of one item set. It may refer to the sample.
class Items {
 public:
  Items(const Graph& graph, const Sample& sample, const ItemSet& set);
  Items(const Items&) = delete;

  std::span<const uint64_t> span() const { return span_; }

 private:
  std::vector<uint64_t> chosen_;
  std::span<const uint64_t> span_;
};

// For each item of a set, its row in the sample. That of an edge is the row that drew it.
std::vector<int32_t> RowsOfItems(const Graph& graph, const Sample& sample, const ItemSet& set);

}  // namespace tfcurva
