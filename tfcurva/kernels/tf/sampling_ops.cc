// The ops that read a graph one call at a time.
#include <random>

#include "core/queries/query.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tf/bridge.h"

namespace tfcurva {
namespace {

using tf::shape_inference::InferenceContext;

// Eager kernels are cached for good, so a kernel must not keep alive a graph that its user has dropped.
// It holds on only to one that it had to open itself, as in a tf.data worker or a loaded model.
class GraphKernel : public GuardedKernel {
 public:
  explicit GraphKernel(tf::OpKernelConstruction* context) : GuardedKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("graph", &description_));
  }

 protected:
  std::shared_ptr<Graph> OpenGraph() {
    if (auto graph = Graph::Find(description_)) return graph;
    std::lock_guard lock(mutex_);
    return opened_here_ = Graph::Open(description_);
  }

  absl::Status SetOutputs(tf::OpKernelContext* context, const std::vector<tf::Tensor>& tensors) const {
    if (!std::ranges::equal(tensors, output_types(), {}, &tf::Tensor::dtype)) {
      return absl::InvalidArgumentError("`output_types` do not match what was asked for.");
    }
    for (size_t i = 0; i < tensors.size(); ++i) context->set_output(i, tensors[i]);
    return absl::OkStatus();
  }

 private:
  std::string description_;
  std::mutex mutex_;
  std::shared_ptr<Graph> opened_here_;
};

class SampleBatchOp : public GraphKernel {
 public:
  explicit SampleBatchOp(tf::OpKernelConstruction* context) : GraphKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("request", &spec_));
    OP_REQUIRES_OK(context, context->GetAttr("names", &names_));
  }

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const Seeds seeds = ToSeeds(context->input(0), context->input(1));
    return SetOutputs(context, ToTensors(BatchMaker(OpenGraph(), spec_).Make(seeds, BufferPool()), names_));
  }

  std::string spec_;
  std::vector<std::string> names_;
};

absl::Status InferBatchShapes(InferenceContext* context) {
  std::string text;
  std::vector<std::string> names;
  TF_RETURN_IF_ERROR(context->GetAttr("request", &text));
  TF_RETURN_IF_ERROR(context->GetAttr("names", &names));
  tf::shape_inference::ShapeHandle key;
  TF_RETURN_IF_ERROR(context->Merge(context->input(1), context->Vector(2), &key));
  TF_RETURN_IF_ERROR(tf::shape_inference::UnknownShape(context));

  const bool rank_known = context->RankKnown(context->input(0));
  std::vector<int64_t> seed_shape(rank_known ? context->Rank(context->input(0)) : 1);
  for (size_t axis = 0; axis < seed_shape.size(); ++axis) {
    seed_shape[axis] = context->Value(context->Dim(context->input(0), axis));
  }
  const BatchSpec spec = BatchSpec::Parse(text);
  const std::vector<OutputSpec> outputs = spec.Outputs(seed_shape);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const OutputSpec& output = outputs[i];
    const int index = std::ranges::find(names, output.name) - names.begin();
    if (index >= context->num_outputs()) continue;
    const bool is_tree_rows = i < spec.structures.size() && spec.structures[i].array == Structure::kTreeRows;
    if (!rank_known && spec.keep_seed_shape && is_tree_rows) continue;
    std::vector<tf::shape_inference::DimensionHandle> lengths;
    for (const int64_t length : output.shape) lengths.push_back(context->MakeDim(length));
    context->set_output(index, context->MakeShape(lengths));
  }
  return absl::OkStatus();
}

REGISTER_OP("TfcurvaSampleBatch")
    .Input("seeds: int64")
    .Input("key: int64")
    .Attr("graph: string")
    .Attr("request: string")
    .Attr("names: list(string)")
    .Attr("output_types: list(type)")
    .Output("outputs: output_types")
    .SetShapeFn([](InferenceContext* context) { return Guard([&] { return InferBatchShapes(context); }); });
REGISTER_KERNEL_BUILDER(Name("TfcurvaSampleBatch").Device(tf::DEVICE_CPU), SampleBatchOp);

class QueryOp : public GraphKernel {
 public:
  explicit QueryOp(tf::OpKernelConstruction* context) : GraphKernel(context) {
    std::string text;
    OP_REQUIRES_OK(context, context->GetAttr("query", &text));
    OP_REQUIRES_OK(context, Guard([&] { records_ = Record::Parse(text); }));
  }

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const std::shared_ptr<Graph> graph = OpenGraph();
    const Workers workers = WorkersOf(context);
    Query query{*graph, records_, {}, ToKey(context->input(0)), workers};
    for (int i = 1; i < context->num_inputs(); ++i) {
      query.inputs.emplace_back(context->input(i).unaligned_flat<int64_t>().data(), context->input(i).NumElements());
    }
    std::vector<tf::Tensor> tensors;
    for (const Array& array : Answer(query)) tensors.push_back(ToTensor(array));
    return SetOutputs(context, tensors);
  }

  std::vector<Record> records_;
};

// Its results are flat. Python knows their shapes.
REGISTER_OP("TfcurvaQuery")
    .Input("key: int64")
    .Input("inputs: N * int64")
    .Attr("N: int >= 0")
    .Attr("graph: string")
    .Attr("query: string")
    .Attr("output_types: list(type)")
    .Output("outputs: output_types")
    .SetShapeFn([](InferenceContext* context) {
      for (int i = 0; i < context->num_outputs(); ++i) context->set_output(i, context->Vector(context->UnknownDim()));
      return absl::OkStatus();
    });
REGISTER_KERNEL_BUILDER(Name("TfcurvaQuery").Device(tf::DEVICE_CPU), QueryOp);

// TensorFlow's own random ops start again with each new iterator once a global seed is set.
class FreshKeyOp : public GuardedKernel {
 public:
  using GuardedKernel::GuardedKernel;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    static const uint64_t seed = Derive(std::random_device()(), std::random_device()());
    static std::atomic<uint64_t> calls = 0;
    context->set_output(0, ToTensor(Key{seed, calls++}));
    return absl::OkStatus();
  }
};

REGISTER_OP("TfcurvaFreshKey").Output("key: int64").SetIsStateful().SetShapeFn([](InferenceContext* context) {
  context->set_output(0, context->Vector(2));
  return absl::OkStatus();
});
REGISTER_KERNEL_BUILDER(Name("TfcurvaFreshKey").Device(tf::DEVICE_CPU), FreshKeyOp);

}  // namespace
}  // namespace tfcurva
