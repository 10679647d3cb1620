#include "core/sampling/request.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/record.h"
#include "core/graph/row_list.h"

namespace tfcurva {
namespace {

Layout LayoutNamed(const std::string& name) {
  if (name == "dense") return Layout::kDense;
  if (name == "sparse") return Layout::kSparse;
  if (name == "blocks") return Layout::kBlocks;
  Fail(Fault::kArgument, "`layout` must be dense, sparse or blocks, but is '", name, "'.");
}

uint64_t InRange(const Record& record, const std::string& name) {
  const int64_t value = record.Integer(name);
  if (value < 1 || static_cast<uint64_t>(value) > kMaxSlots) {
    Fail(Fault::kArgument, "Each ", name, " must lie between 1 and ", kMaxSlots, ", but one is ", value, ".");
  }
  return value;
}

}  // namespace

uint64_t FeatureRequest::Width() const {
  uint64_t width = 0;
  for (const Part& part : parts) width += part.width;
  return width;
}

Request Request::Parse(const std::string& text) {
  Request request;
  for (const Record& record : Record::Parse(text)) {
    if (record.kind() == "request") {
      request.layout = LayoutNamed(record.Text("layout"));
      request.edge_weights = record.Integer("edge_weights");
      request.keep_seed_shape = record.Integer("keep_seed_shape");
    } else if (record.kind() == "hop") {
      request.hops.push_back({record.Integers("edge_type"), InRange(record, "fanout")});
    } else if (record.kind() == "negatives") {
      request.negatives = {record.Integers("vertex_type"), InRange(record, "negative_num")};
    } else if (record.kind() == "feature") {
      const std::string& output = record.Text("output");
      if (request.features.empty() || request.features.back().output != output)
        request.features.push_back({output, {}});
      request.features.back().parts.push_back({record.Text("name"), InRange(record, "width")});
    }
  }
  if (request.layout != Layout::kBlocks && request.TreeSize() > kMaxSlots) {
    Fail(Fault::kArgument, "These fanouts give each seed a tree of more than ", kMaxSlots,
         " vertices. Use smaller fanouts, or layout=\"blocks\".");
  }
  if (request.negatives && (request.layout == Layout::kBlocks || request.hops.empty() || request.keep_seed_shape)) {
    Fail(Fault::kArgument, "Negative sampling needs the dense or the sparse layout, and at least one hop.");
  }
  return request;
}

uint64_t Request::TreeSize() const {
  uint64_t level = 1, size = 1;
  for (const HopRequest& hop : hops) size += level = std::min(level * hop.fanout, kMaxSlots);
  return std::min(size, kMaxSlots + 1);
}

std::vector<OutputSpec> Request::Outputs(const std::vector<int64_t>& seed_shape) const {
  int64_t seeds = 1;
  for (const int64_t length : seed_shape) seeds = seeds < 0 || length < 0 ? -1 : seeds * length;
  if (negatives && seeds > 0) seeds *= 2 + negatives->count;
  const int64_t tree = TreeSize();
  const auto extend = [](std::vector<int64_t> shape, int64_t length) {
    shape.push_back(length);
    return shape;
  };
  const std::vector<int64_t> per_seed{seeds}, per_draw{seeds, tree}, varying{-1};
  const std::vector<int64_t>& per_row = layout == Layout::kDense ? per_draw : varying;

  std::vector<OutputSpec> outputs{{"ids", DType::kInt64, per_row}};
  if (layout == Layout::kSparse) {
    outputs.push_back({"indices", DType::kInt32, extend(keep_seed_shape ? seed_shape : per_seed, tree)});
  }
  if (layout == Layout::kBlocks) {
    outputs.push_back({"batch_ids", DType::kInt64, per_seed});
    outputs.push_back({"seed_rows", DType::kInt32, per_seed});
    for (size_t hop = 0; hop < hops.size(); ++hop) {
      outputs.push_back({Concat("offsets_", hop), DType::kInt32, varying});
      outputs.push_back({Concat("neighbors_", hop), DType::kInt32, varying});
      if (edge_weights) outputs.push_back({Concat("weights_", hop), DType::kFloat32, varying});
    }
  } else if (edge_weights) {
    outputs.push_back({"edge_weight", DType::kFloat32, per_draw});
  }
  for (const FeatureRequest& feature : features) {
    outputs.push_back(
        {feature.output, feature.dtype(), extend(feature.is_label() ? per_seed : per_row, feature.Width())});
  }
  return outputs;
}

}  // namespace tfcurva
