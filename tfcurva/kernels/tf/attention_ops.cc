// The ops of core/attention. The first two inputs of each are a CSR. Python sets the shapes of their results.
#include "core/attention/attention.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tf/bridge.h"

namespace tfcurva {
namespace {

constexpr int kOffsetsInput = 0, kNeighborsInput = 1, kFirstFloatInput = 2;
constexpr int64_t kAnyLength = -1;

// One call of an op, whose inputs it checks as they are asked for.
class Call {
 public:
  explicit Call(tf::OpKernelContext* context) : workers(WorkersOf(context)), context_(context) {}

  // Axis `axis` of the float input `number`, which must have this rank.
  int64_t Length(int number, int rank, int axis) const {
    return Shaped(kFirstFloatInput + number, std::vector<int64_t>(rank, kAnyLength)).dim_size(axis);
  }

  const float* Floats(int number, const std::vector<int64_t>& shape) const {
    return static_cast<const float*>(Shaped(kFirstFloatInput + number, shape).data());
  }

  // With no `num_sources`, the neighbours only say how many edges there are.
  EdgeLists Edges(std::optional<int64_t> num_sources) const {
    const tf::Tensor &offsets = Shaped(kOffsetsInput, {kAnyLength}), &neighbors = Shaped(kNeighborsInput, {kAnyLength});
    if (offsets.NumElements() == 0) Fail(Fault::kArgument, "`offsets` needs at least one entry.");
    const EdgeLists edges{offsets.NumElements() - 1, neighbors.NumElements(), num_sources.value_or(0),
                          static_cast<const int32_t*>(offsets.data()),
                          num_sources ? static_cast<const int32_t*>(neighbors.data()) : nullptr};
    edges.Check(workers);
    return edges;
  }

  float* Output(int index, const std::vector<int64_t>& lengths) const {
    tf::TensorShape shape;
    tf::Tensor* tensor = nullptr;
    absl::Status status = tf::TensorShape::BuildTensorShape(lengths, &shape);
    if (status.ok()) status = context_->allocate_output(index, shape, &tensor);
    if (!status.ok()) Fail(Fault::kBudget, status.message());
    return static_cast<float*>(tensor->data());
  }

  const Workers workers;

 private:
  const tf::Tensor& Shaped(int index, const std::vector<int64_t>& shape) const {
    const tf::Tensor& tensor = context_->input(index);
    const tf::PartialTensorShape wanted(shape);
    if (!wanted.IsCompatibleWith(tensor.shape())) {
      Fail(Fault::kArgument, "Input ", index, " must have shape ", wanted.DebugString(), ", but has shape ",
           tensor.shape().DebugString(), ".");
    }
    return tensor;
  }

  tf::OpKernelContext* const context_;
};

// The first float input: [sources, heads, width], or [sources, 1, width] if the heads share it.
HeadRows HeadRowsOf(const Call& call, int64_t heads) {
  const bool shared = call.Length(0, 3, 1) == 1;
  return {heads, call.Length(0, 3, 2), shared, call.Floats(0, {kAnyLength, shared ? 1 : heads, kAnyLength})};
}

// The float inputs are sources, targets, attention and the slope.
PairInputs PairInputsOf(const Call& call, const EdgeLists& edges) {
  const int64_t heads = call.Length(0, 3, 1), width = call.Length(0, 3, 2);
  return {.heads = heads,
          .width = width,
          .slope = *call.Floats(3, {}),
          .sources = call.Floats(0, {edges.num_sources, heads, width}),
          .targets = call.Floats(1, {edges.num_targets, heads, width}),
          .attention = call.Floats(2, {heads, width})};
}

void RunSoftmax(const Call& call) {
  const EdgeLists edges = call.Edges(std::nullopt);
  const std::vector<int64_t> shape{edges.num_edges, call.Length(0, 2, 1)};
  EdgeSoftmax(edges, shape[1], call.Floats(0, shape), call.Output(0, shape), call.workers);
}

void RunSoftmaxGradient(const Call& call) {
  const EdgeLists edges = call.Edges(std::nullopt);
  const std::vector<int64_t> shape{edges.num_edges, call.Length(0, 2, 1)};
  EdgeSoftmaxGradient(edges, shape[1], call.Floats(0, shape), call.Floats(1, shape), call.Output(0, shape),
                      call.workers);
}

void RunPool(const Call& call) {
  const EdgeLists edges = call.Edges(call.Length(0, 3, 0));
  const HeadRows rows = HeadRowsOf(call, call.Length(1, 2, 1));
  PoolHeads(edges, rows, call.Floats(1, {edges.num_edges, rows.heads}),
            call.Output(0, {rows.heads, edges.num_targets, rows.width}), call.workers);
}

void RunPoolGradientToWeights(const Call& call) {
  const EdgeLists edges = call.Edges(call.Length(0, 3, 0));
  const HeadRows rows = HeadRowsOf(call, call.Length(1, 3, 0));
  PoolHeadsGradientToWeights(edges, rows, call.Floats(1, {rows.heads, edges.num_targets, rows.width}),
                             call.Output(0, {edges.num_edges, rows.heads}), call.workers);
}

void RunPoolGradientToRows(const Call& call) {
  const EdgeLists edges = call.Edges(call.Length(0, 3, 0));
  const HeadRows rows = HeadRowsOf(call, call.Length(1, 2, 1));
  PoolHeadsGradientToRows(edges, rows, call.Floats(1, {edges.num_edges, rows.heads}),
                          call.Floats(2, {rows.heads, edges.num_targets, rows.width}),
                          call.Output(0, {edges.num_sources, call.Length(0, 3, 1), rows.width}), call.workers);
}

void RunPairScores(const Call& call) {
  const EdgeLists edges = call.Edges(call.Length(0, 3, 0));
  const PairInputs inputs = PairInputsOf(call, edges);
  PairScores(edges, inputs, call.Output(0, {edges.num_edges, inputs.heads}), call.workers);
}

void RunPairScoresGradient(const Call& call) {
  const EdgeLists edges = call.Edges(call.Length(0, 3, 0));
  const PairInputs inputs = PairInputsOf(call, edges);
  const std::vector<int64_t> per_target{edges.num_targets, inputs.heads, inputs.width};
  const PairGradients out{call.Output(0, {edges.num_sources, inputs.heads, inputs.width}), call.Output(1, per_target),
                          call.Output(2, per_target)};
  PairScoresGradient(edges, inputs, call.Floats(4, {edges.num_edges, inputs.heads}), out, call.workers);
}

template <void (*kRun)(const Call&)>
class AttentionOp : public GuardedKernel {
 public:
  using GuardedKernel::GuardedKernel;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    kRun(Call(context));
    return absl::OkStatus();
  }
};

// The caller goes on with the op's other inputs and its outputs.
#define TFCURVA_ATTENTION_OP(name, run)                                         \
  REGISTER_KERNEL_BUILDER(Name(name).Device(tf::DEVICE_CPU), AttentionOp<run>); \
  REGISTER_OP(name).Input("offsets: int32").Input("neighbors: int32").SetShapeFn(tf::shape_inference::UnknownShape)

TFCURVA_ATTENTION_OP("TfcurvaEdgeSoftmax", RunSoftmax).Input("scores: float").Output("weights: float");
TFCURVA_ATTENTION_OP("TfcurvaEdgeSoftmaxGradient", RunSoftmaxGradient)
    .Input("weights: float")
    .Input("upstream: float")
    .Output("to_scores: float");
TFCURVA_ATTENTION_OP("TfcurvaPoolHeads", RunPool).Input("rows: float").Input("weights: float").Output("pooled: float");
TFCURVA_ATTENTION_OP("TfcurvaPoolHeadsGradientToWeights", RunPoolGradientToWeights)
    .Input("rows: float")
    .Input("upstream: float")
    .Output("to_weights: float");
TFCURVA_ATTENTION_OP("TfcurvaPoolHeadsGradientToRows", RunPoolGradientToRows)
    .Input("rows: float")
    .Input("weights: float")
    .Input("upstream: float")
    .Output("to_rows: float");
TFCURVA_ATTENTION_OP("TfcurvaPairScores", RunPairScores)
    .Input("sources: float")
    .Input("targets: float")
    .Input("attention: float")
    .Input("slope: float")
    .Output("scores: float");
TFCURVA_ATTENTION_OP("TfcurvaPairScoresGradient", RunPairScoresGradient)
    .Input("sources: float")
    .Input("targets: float")
    .Input("attention: float")
    .Input("slope: float")
    .Input("upstream: float")
    .Output("to_sources: float")
    .Output("to_targets: float")
    .Output("to_attention_by_target: float");

}  // namespace
}  // namespace tfcurva
