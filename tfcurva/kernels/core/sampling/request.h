// What a transform wants in each batch, and the tensors that follow from it. Needs no graph, so
// shape inference can use it.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "core/base/dtype.h"

namespace tfcurva {

enum class Layout {
  kDense,   // A tree per seed, drawn with replacement and by weight.
  kSparse,  // The same trees, as indices into the distinct vertices.
  kBlocks,  // The distinct vertices and a CSR per hop, drawn uniformly without replacement.
};

struct HopRequest {
  std::vector<int64_t> edge_types;
  uint64_t fanout;
};

// Features joined side by side into one output: "dense", "sparse", "labels" or "doubles".
struct FeatureRequest {
  struct Part {
    std::string name;
    uint64_t width;
  };
  std::string output;
  std::vector<Part> parts;

  bool is_label() const { return output == "labels"; }
  DType dtype() const {
    return output == "sparse" ? DType::kInt64 : output == "doubles" ? DType::kFloat64 : DType::kFloat32;
  }
  uint64_t Width() const;
};

// Each seed brings one context, which is a neighbour by the first hop's types, and `count` random vertices.
// A batch's trees are those of all seeds, then of all contexts, and then of the negatives.
struct NegativeRequest {
  std::vector<int64_t> vertex_types;
  uint64_t count;
};

struct OutputSpec {
  std::string name;
  DType dtype;
  std::vector<int64_t> shape;  // -1 where it varies.
};

struct Request {
  static Request Parse(const std::string& text);

  // The vertices in one seed's tree, or kMaxSlots + 1 if there are more than that.
  uint64_t TreeSize() const;
  // In the order in which a batch holds them. `seed_shape` may hold -1.
  std::vector<OutputSpec> Outputs(const std::vector<int64_t>& seed_shape) const;

  Layout layout = Layout::kDense;
  std::vector<HopRequest> hops;
  bool edge_weights = false;
  bool keep_seed_shape = false;  // Whether the sparse layout's `indices` lead with the seeds' own shape.
  std::vector<FeatureRequest> features;
  std::optional<NegativeRequest> negatives;
};

}  // namespace tfcurva
