// The ops behind the scatter family. Python brings every case to one shape: `src` is [outer..., n, inner...],
// and the segments are one list, or one for each outer slice. The kernels trust none of that, and check it all.
// The layers' dense ops are here too, because each file with TensorFlow's headers adds a quarter of a minute to the
// build.
#include <numeric>

#include "absl/strings/str_join.h"
#include "core/dense/dense_relu.h"
#include "core/dense/input_gradient.h"
#include "core/dense/weight_gradient.h"
#include "core/dense/winners.h"
#include "core/scatter/reduce.h"
#include "core/scatter/spread.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tf/bridge.h"

namespace tfcurva {
namespace {

using tf::shape_inference::InferenceContext;

// Positions are int32 in `arg`, and one value stands for "none".
constexpr int64_t kMaxPositions = INT32_MAX - 1;
// Pooled buffers have huge pages, and malloc would map the largest afresh each time that a pool thread asks.
constexpr int64_t kLeastPooledBytes = 8 * kMiB;

Indices IndicesOf(const tf::Tensor& tensor) {
  if (tensor.dtype() == tf::DT_INT32) return static_cast<const int32_t*>(tensor.data());
  return static_cast<const int64_t*>(tensor.data());
}

std::vector<int64_t> ShapeOf(const tf::Tensor& tensor) {
  const auto lengths = tensor.shape().dim_sizes();
  return {lengths.begin(), lengths.end()};
}

void Require(bool condition, const auto&... message) {
  if (!condition) Fail(Fault::kArgument, message...);
}

int64_t ScalarOf(const tf::Tensor& tensor, const char* name) {
  Require(tensor.NumElements() == 1, "`", name, "` must be a scalar.");
  return IndicesOf(tensor)[0];
}

// Checks a vector that picks among `count` rows.
Indices CheckedRows(const tf::Tensor& rows, int64_t count, const Workers& workers) {
  Require(rows.dims() == 1, "`indices` must be a vector, but has shape ", rows.shape().DebugString(), ".");
  Segments{"indices", SegmentForm::kIndex, IndicesOf(rows), ShapeOf(rows)}.Check(count - 1, workers);
  return IndicesOf(rows);
}

// Raises where TensorFlow's own allocator would. Pooled pages are granted at any size, and fail only when filled.
void RequireMemory(double bytes, const std::vector<int64_t>& result_shape) {
  if (bytes < kLeastPooledBytes || bytes <= MachineBytes()) return;
  Fail(Fault::kBudget, "A result of shape [", absl::StrJoin(result_shape, ", "), "] needs ", FormatBytes(bytes),
       ", but this machine has ", FormatBytes(MachineBytes()), ". A scatter's length is `dim_size`, or else its ",
       "largest index plus 1: if the indices are raw ids, number them from 0 first, as `tf.unique` does.");
}

// As a double, which does not overflow.
double CountOf(const std::vector<int64_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
}

void* NewOutput(tf::OpKernelContext* context, int index, const std::vector<int64_t>& lengths) {
  static const auto* pool = new BufferPool(/*max_idle=*/4);
  tf::TensorShape shape;
  Require(tf::TensorShape::BuildTensorShape(lengths, &shape).ok() && shape.num_elements() < INT64_MAX / 16,
          "The result would have too many elements.");
  const OutputSpec spec{"", DTypeOf(context->expected_output_dtype(index)), lengths};
  const int64_t bytes = shape.num_elements() * static_cast<int64_t>(SizeOf(spec.dtype));
  if (bytes >= kLeastPooledBytes) {
    RequireMemory(bytes, lengths);
    const Array array = Array::Allocate(spec, *pool);
    context->set_output(index, ToTensor(array));
    return array.data.get();
  }
  tf::Tensor* output;
  if (!context->allocate_output(index, shape, &output).ok()) throw std::bad_alloc();
  return output->data();
}

template <class T>
T* Advance(T* data, int64_t bytes) {
  return data == nullptr ? nullptr : reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(data) + bytes);
}

// An op on the segments in its input `segments`.
class SegmentKernel : public GuardedKernel {
 public:
  explicit SegmentKernel(tf::OpKernelConstruction* context) : GuardedKernel(context) {
    std::string form;
    OP_REQUIRES_OK(context, context->GetAttr("form", &form));
    OP_REQUIRES_OK(context, context->GetAttr("argument", &argument_));
    if (context->HasAttr("axis")) OP_REQUIRES_OK(context, context->GetAttr("axis", &axis_));
    form_ = form == "index" ? SegmentForm::kIndex : form == "sorted" ? SegmentForm::kSorted : SegmentForm::kPointer;
  }

 protected:
  struct Slices {
    int64_t count = 1, rows, width = 1;
  };

  Segments SegmentsOf(const tf::Tensor& tensor) const {
    Require(tensor.dims() > 0, "`", argument_, "` must have at least one axis.");
    Require(!is_pointer() || tensor.dim_size(tensor.dims() - 1) > 0, "`", argument_, "` needs at least one entry.");
    return {argument_, form_, IndicesOf(tensor), ShapeOf(tensor)};
  }

  Slices SlicesOf(const tf::Tensor& src, const Segments& segments) const {
    const std::vector<int64_t> shape = ShapeOf(src);
    Require(axis_ < src.dims() &&
                (segments.shape.size() == 1 ||
                 std::equal(shape.begin(), shape.begin() + axis_, segments.shape.begin(), segments.shape.end() - 1)),
            "The shape of `", argument_, "` does not fit that of `src`, ", src.shape().DebugString(), ".");
    Slices slices{.rows = shape[axis_]};
    for (int axis = 0; axis < src.dims(); ++axis) {
      if (axis != axis_) (axis < axis_ ? slices.count : slices.width) *= shape[axis];
    }
    return slices;
  }

  std::vector<int64_t> WithLength(const tf::Tensor& src, int64_t length) const {
    std::vector<int64_t> shape = ShapeOf(src);
    shape[axis_] = length;
    return shape;
  }

  // Checks that the segments map `num_positions` positions to `num_segments` segments.
  void Check(const Segments& segments, int64_t num_positions, int64_t num_segments, const Workers& workers) const {
    Require(std::min(num_positions, num_segments) >= 0, "`dim_size` is ", std::min(num_positions, num_segments),
            ", but must not be negative.");
    Require(num_positions <= kMaxPositions, "An axis of ", num_positions, " is past the limit of ", kMaxPositions, ".");
    const int64_t length = is_pointer() ? num_segments + 1 : num_positions;
    Require(segments.length() == length, "`", argument_, "` has ", segments.length(), " entries, but the shapes need ",
            length, ".");
    segments.Check(is_pointer() ? num_positions : num_segments - 1, workers);
  }

  // Many small slices are dealt out to the threads. A large one gets all the threads to itself.
  static void ForEachSlice(int64_t count, int64_t slice_bytes, const Workers& workers, const auto& body) {
    const bool large = workers.ThreadsFor(slice_bytes) > 1;
    const Workers alone(1, nullptr);
    (large ? alone : workers).Split(count, count * slice_bytes, [&](int64_t begin, int64_t end) {
      for (int64_t slice = begin; slice < end; ++slice) body(slice, large ? workers : alone);
    });
  }

  bool is_pointer() const { return form_ == SegmentForm::kPointer; }

  SegmentForm form_;
  std::string argument_;
  int axis_ = 0;
};

absl::Status InferWithLength(InferenceContext* context, int length_input) {
  int axis;
  tf::shape_inference::DimensionHandle length;
  tf::shape_inference::ShapeHandle shape;
  TF_RETURN_IF_ERROR(tf::shape_inference::UnknownShape(context));
  TF_RETURN_IF_ERROR(context->GetAttr("axis", &axis));
  if (!context->MakeDimForScalarInput(length_input, &length).ok()) length = context->UnknownDim();
  TF_RETURN_IF_ERROR(context->ReplaceDim(context->input(0), axis, length, &shape));
  context->set_output(0, shape);
  return absl::OkStatus();
}

constexpr char kElementTypes[] = "T: {half, bfloat16, float, double, int32, int64}";
constexpr char kForms[] = "form: {'index', 'sorted', 'pointer'}";

class ReduceOp : public SegmentKernel {
 public:
  explicit ReduceOp(tf::OpKernelConstruction* context) : SegmentKernel(context) {
    std::string name;
    OP_REQUIRES_OK(context, context->GetAttr("reduce", &name));
    OP_REQUIRES_OK(context, context->GetAttr("gathered", &gathered_));
    OP_REQUIRES_OK(context, context->GetAttr("weighted", &weighted_));
    constexpr std::string_view kNames[] = {"sum", "mean", "mul", "min", "max"};
    reduction_ = static_cast<Reduction>(std::ranges::find(kNames, name) - kNames);
  }

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const Workers workers = WorkersOf(context);
    const tf::Tensor &src = context->input(0), &rows = context->input(3), &weights = context->input(4);
    const Segments segments = SegmentsOf(context->input(1));
    const Slices slices = SlicesOf(src, segments);
    const int64_t num_segments = ScalarOf(context->input(2), "dim_size");
    const int64_t num_positions = gathered_ ? rows.NumElements() : slices.rows;
    Check(segments, num_positions, num_segments, workers);
    Require(!weighted_ || weights.shape() == tf::TensorShape({num_positions}), "`weights` must have shape [",
            num_positions, "], but has shape ", weights.shape().DebugString(), ".");

    const std::vector<int64_t> shape = WithLength(src, num_segments), nothing{0};
    std::vector<int64_t> counts_shape = shape;
    std::fill(counts_shape.begin() + axis_ + 1, counts_shape.end(), 1);
    const bool has_arg = reduction_ == Reduction::kMin || reduction_ == Reduction::kMax;
    const bool has_counts = reduction_ == Reduction::kMean;
    const Indices checked_rows = gathered_ ? CheckedRows(rows, slices.rows, workers) : Indices();
    const ReduceJob common{.reduction = reduction_,
                           .dtype = DTypeOf(src.dtype()),
                           .num_positions = num_positions,
                           .num_segments = num_segments,
                           .width = slices.width,
                           .src = nullptr,
                           .rows = checked_rows,
                           .weights = weighted_ ? weights.data() : nullptr,
                           .form = form_,
                           .segments = {},
                           .out = nullptr,
                           .arg = nullptr,
                           .counts = nullptr};
    const double result_bytes = CountOf(shape) * SizeOf(common.dtype);
    RequireMemory(result_bytes, shape);
    // The result may fit, and yet not together with the int32s that go with it.
    double num_int32s = (has_arg ? CountOf(shape) : 0) + (has_counts ? CountOf(counts_shape) : 0);
    if (result_bytes > 0 && HoldsBounds(common)) num_int32s += num_segments;
    RequireMemory(result_bytes + num_int32s * sizeof(int32_t), shape);

    void* out = NewOutput(context, 0, shape);
    auto* arg = static_cast<int32_t*>(NewOutput(context, 1, has_arg ? shape : nothing));
    auto* counts = static_cast<int32_t*>(NewOutput(context, 2, has_counts ? counts_shape : nothing));
    if (num_segments == 0 || (slices.width == 0 && !has_counts)) return absl::OkStatus();

    const int64_t row_bytes = slices.width * SizeOf(common.dtype);
    ForEachSlice(slices.count, (num_positions + num_segments) * row_bytes, workers,
                 [&](int64_t i, const Workers& threads) {
                   ReduceJob job = common;
                   job.src = Advance(src.data(), i * slices.rows * row_bytes);
                   job.segments = segments.List(i);
                   job.out = Advance(out, i * num_segments * row_bytes);
                   job.arg = has_arg ? arg + i * num_segments * slices.width : nullptr;
                   job.counts = has_counts ? counts + i * num_segments : nullptr;
                   Reduce(job, threads);
                 });
    return absl::OkStatus();
  }

  Reduction reduction_;
  bool gathered_, weighted_;
};

REGISTER_OP("TfcurvaReduce")
    .Input("src: T")
    .Input("segments: Tsegments")
    .Input("num_segments: int64")
    .Input("rows: Trows")
    .Input("weights: T")
    .Attr(kElementTypes)
    .Attr("Tsegments: {int32, int64}")
    .Attr("Trows: {int32, int64}")
    .Attr(kForms)
    .Attr("argument: string")
    .Attr("axis: int >= 0")
    .Attr("reduce: {'sum', 'mean', 'mul', 'min', 'max'}")
    .Attr("gathered: bool")
    .Attr("weighted: bool")
    .Output("out: T")
    .Output("arg: int32")
    .Output("counts: int32")
    .SetShapeFn([](InferenceContext* context) { return InferWithLength(context, 2); });
REGISTER_KERNEL_BUILDER(Name("TfcurvaReduce").Device(tf::DEVICE_CPU), ReduceOp);

class SpreadOp : public SegmentKernel {
 public:
  explicit SpreadOp(tf::OpKernelConstruction* context) : SegmentKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("masked", &masked_));
  }

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const Workers workers = WorkersOf(context);
    const tf::Tensor &src = context->input(0), &arg = context->input(3);
    const Segments segments = SegmentsOf(context->input(1));
    const Slices slices = SlicesOf(src, segments);
    const int64_t num_positions = ScalarOf(context->input(2), "length");
    Check(segments, num_positions, slices.rows, workers);
    Require(!masked_ || arg.shape() == src.shape(), "`arg` must have the shape of `src`.");
    void* out = NewOutput(context, 0, WithLength(src, num_positions));
    const int64_t element_bytes = tf::DataTypeSize(src.dtype()), row_bytes = slices.width * element_bytes;
    if (num_positions * row_bytes == 0) return absl::OkStatus();

    const auto* winners = masked_ ? static_cast<const int32_t*>(arg.data()) : nullptr;
    ForEachSlice(slices.count, num_positions * row_bytes, workers, [&](int64_t i, const Workers& threads) {
      Spread({.element_bytes = element_bytes,
              .num_positions = num_positions,
              .num_segments = slices.rows,
              .width = slices.width,
              .src = Advance(src.data(), i * slices.rows * row_bytes),
              .arg = Advance(winners, i * slices.rows * slices.width * sizeof(int32_t)),
              .form = form_,
              .segments = segments.List(i),
              .out = Advance(out, i * num_positions * row_bytes)},
             threads);
    });
    return absl::OkStatus();
  }

  bool masked_;
};

REGISTER_OP("TfcurvaSpread")
    .Input("src: T")
    .Input("segments: Tsegments")
    .Input("num_positions: int64")
    .Input("arg: int32")
    .Attr(kElementTypes)
    .Attr("Tsegments: {int32, int64}")
    .Attr(kForms)
    .Attr("argument: string")
    .Attr("axis: int >= 0")
    .Attr("masked: bool")
    .Output("out: T")
    .SetShapeFn([](InferenceContext* context) { return InferWithLength(context, 2); });
REGISTER_KERNEL_BUILDER(Name("TfcurvaSpread").Device(tf::DEVICE_CPU), SpreadOp);

// Checks segments as the user gave them, and returns their largest value, or -1. It passes the segments on
// too: only an op that uses that output is sure to run after the check.
class LargestSegmentOp : public SegmentKernel {
 public:
  using SegmentKernel::SegmentKernel;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const Segments segments = SegmentsOf(context->input(0));
    segments.Check(ScalarOf(context->input(1), "most"), WorkersOf(context));
    *static_cast<int64_t*>(NewOutput(context, 0, {})) = segments.Largest();
    context->set_output(1, context->input(0));
    return absl::OkStatus();
  }
};

REGISTER_OP("TfcurvaLargestSegment")
    .Input("segments: Tsegments")
    .Input("most: int64")
    .Attr("Tsegments: {int32, int64}")
    .Attr(kForms)
    .Attr("argument: string")
    .Output("largest: int64")
    .Output("checked: Tsegments")
    .SetShapeFn([](InferenceContext* context) {
      context->set_output(1, context->input(0));
      return tf::shape_inference::ScalarShape(context);
    });
REGISTER_KERNEL_BUILDER(Name("TfcurvaLargestSegment").Device(tf::DEVICE_CPU), LargestSegmentOp);

class DotRowsOp : public GuardedKernel {
 public:
  using GuardedKernel::GuardedKernel;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const Workers workers = WorkersOf(context);
    const tf::Tensor &left = context->input(0), &left_rows = context->input(1);
    const tf::Tensor &right = context->input(2), &right_rows = context->input(3);
    Require(left.dims() == 2 && right.dims() == 2 && left.dim_size(1) == right.dim_size(1) &&
                left_rows.shape() == right_rows.shape(),
            "Dot products need two matrices of one width, and as many rows of each.");
    DotRows({.dtype = DTypeOf(left.dtype()),
             .num_positions = left_rows.NumElements(),
             .width = left.dim_size(1),
             .left = left.data(),
             .right = right.data(),
             .left_rows = CheckedRows(left_rows, left.dim_size(0), workers),
             .right_rows = CheckedRows(right_rows, right.dim_size(0), workers),
             .out = NewOutput(context, 0, ShapeOf(left_rows))},
            workers);
    return absl::OkStatus();
  }
};

REGISTER_OP("TfcurvaDotRows")
    .Input("left: T")
    .Input("left_rows: Tleft")
    .Input("right: T")
    .Input("right_rows: Tright")
    .Attr("T: {half, bfloat16, float, double}")
    .Attr("Tleft: {int32, int64}")
    .Attr("Tright: {int32, int64}")
    .Output("out: T")
    .SetShapeFn([](InferenceContext* context) {
      context->set_output(0, context->input(1));
      return absl::OkStatus();
    });
REGISTER_KERNEL_BUILDER(Name("TfcurvaDotRows").Device(tf::DEVICE_CPU), DotRowsOp);

const float* FloatsOf(const tf::Tensor& tensor) { return static_cast<const float*>(tensor.data()); }

// The first `count` inputs.
JoinedRows JoinedInputs(tf::OpKernelContext* context, int count) {
  JoinedRows joined{context->input(0).dims() == 2 ? context->input(0).dim_size(0) : 0, {}};
  for (int i = 0; i < count; ++i) {
    const tf::Tensor& part = context->input(i);
    Require(part.dims() == 2 && part.dim_size(0) == joined.rows,
            "A dense layer takes matrices with as many rows each.");
    joined.parts.push_back({FloatsOf(part), part.dim_size(1)});
  }
  return joined;
}

class KernelWithRate : public GuardedKernel {
 public:
  explicit KernelWithRate(tf::OpKernelConstruction* context) : GuardedKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("rate", &rate_));
  }

 protected:
  Dropout DropoutBy(Key key) const {
    Require(rate_ >= 0 && rate_ < 1, "The dropout rate must lie in [0, 1), but is ", rate_, ".");
    return {rate_, key};
  }

 private:
  float rate_;
};

class DropoutOp : public KernelWithRate {
 public:
  using KernelWithRate::KernelWithRate;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const Dropout dropout = DropoutBy(ToKey(context->input(1)));
    const tf::Tensor& values = context->input(0);
    float* const out = static_cast<float*>(NewOutput(context, 0, ShapeOf(values)));
    dropout.Apply(FloatsOf(values), values.NumElements(), out, WorkersOf(context));
    return absl::OkStatus();
  }
};

REGISTER_OP("TfcurvaDropout")
    .Input("values: float")
    .Input("key: int64")
    .Attr("rate: float")
    .Output("out: float")
    .SetShapeFn(tf::shape_inference::UnchangedShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaDropout").Device(tf::DEVICE_CPU), DropoutOp);

class DenseReluOp : public KernelWithRate {
 public:
  using KernelWithRate::KernelWithRate;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const int num_parts = context->num_inputs() - 2;
    const JoinedRows x = JoinedInputs(context, num_parts);
    const tf::Tensor& kernel = context->input(num_parts);
    Require(kernel.dims() == 2 && kernel.dim_size(0) == x.Width(), "The kernel needs a row for each input.");
    const Dropout dropout = DropoutBy(ToKey(context->input(num_parts + 1)));
    float* const out = static_cast<float*>(NewOutput(context, 0, {x.rows, kernel.dim_size(1)}));
    DenseRelu({x, kernel.dim_size(1), FloatsOf(kernel), dropout, out}, WorkersOf(context));
    return absl::OkStatus();
  }
};

REGISTER_OP("TfcurvaDenseRelu")
    .Input("parts: N * float")
    .Input("kernel: float")
    .Input("key: int64")
    .Attr("N: int >= 1")
    .Attr("rate: float")
    .Output("out: float")
    .SetShapeFn([](InferenceContext* context) {
      tf::shape_inference::ShapeHandle rows, kernel;
      TF_RETURN_IF_ERROR(context->WithRank(context->input(0), 2, &rows));
      TF_RETURN_IF_ERROR(context->WithRank(context->input(context->num_inputs() - 2), 2, &kernel));
      context->set_output(0, context->Matrix(context->Dim(rows, 0), context->Dim(kernel, 1)));
      return absl::OkStatus();
    });
REGISTER_KERNEL_BUILDER(Name("TfcurvaDenseRelu").Device(tf::DEVICE_CPU), DenseReluOp);

template <class T>
std::span<const T> SpanOf(const tf::Tensor& tensor) {
  return {static_cast<const T*>(tensor.data()), static_cast<size_t>(tensor.NumElements())};
}

constexpr int kGradientInputs = 5;

// Of the last inputs: the gradient, the layer's result, and how that was pooled, which it was not without offsets.
GradientRows GatedGradient(tf::OpKernelContext* context) {
  const int first = context->num_inputs() - kGradientInputs;
  const tf::Tensor &gradient = context->input(first), &result = context->input(first + 1);
  const Pooling pooling{SpanOf<int32_t>(context->input(first + 2)), SpanOf<int32_t>(context->input(first + 3)),
                        SpanOf<float>(context->input(first + 4))};
  Require(result.dims() == 2, "A dense layer's result is a matrix.");
  const int64_t rows = pooling.offsets.empty() ? result.dim_size(0) : std::ssize(pooling.offsets) - 1;
  Require(gradient.shape() == tf::TensorShape({rows, result.dim_size(1)}), "The gradient does not suit the result.");
  GradientRows gated(result.dim_size(0), result.dim_size(1), FloatsOf(gradient), FloatsOf(result));
  if (!pooling.offsets.empty()) gated.ComesThrough(pooling);
  return gated;
}

void OutputWeightGradient(tf::OpKernelContext* context, const JoinedRows& x, const GradientRows& gradient,
                          float scale) {
  Require(gradient.rows() == x.rows, "A kernel's gradient needs matrices with as many rows each.");
  float* const out = static_cast<float*>(NewOutput(context, 0, {x.Width(), gradient.units()}));
  WeightGradient(x, gradient, scale, out, WorkersOf(context));
}

class DenseReluKernelGradientOp : public KernelWithRate {
 public:
  using KernelWithRate::KernelWithRate;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const JoinedRows x = JoinedInputs(context, context->num_inputs() - kGradientInputs);
    OutputWeightGradient(context, x, GatedGradient(context), DropoutBy({}).Scale());
    return absl::OkStatus();
  }
};

REGISTER_OP("TfcurvaDenseReluKernelGradient")
    .Input("parts: N * float")
    .Input("gradient: float")
    .Input("result: float")
    .Input("indices: int32")
    .Input("offsets: int32")
    .Input("weights: float")
    .Attr("N: int >= 1")
    .Attr("rate: float")
    .Output("to_kernel: float")
    .SetShapeFn(tf::shape_inference::UnknownShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaDenseReluKernelGradient").Device(tf::DEVICE_CPU), DenseReluKernelGradientOp);

class DenseReluInputGradientOp : public KernelWithRate {
 public:
  using KernelWithRate::KernelWithRate;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const tf::Tensor& kernel = context->input(0);
    const GradientRows gradient = GatedGradient(context);
    Require(kernel.dims() == 2 && kernel.dim_size(1) == gradient.units(), "The kernel needs a column for each unit.");
    float* const out = static_cast<float*>(NewOutput(context, 0, {gradient.rows(), kernel.dim_size(0)}));
    InputGradient(FloatsOf(kernel), kernel.dim_size(0), gradient, DropoutBy({}).Scale(), out, WorkersOf(context));
    return absl::OkStatus();
  }
};

REGISTER_OP("TfcurvaDenseReluInputGradient")
    .Input("kernel: float")
    .Input("gradient: float")
    .Input("result: float")
    .Input("indices: int32")
    .Input("offsets: int32")
    .Input("weights: float")
    .Attr("rate: float")
    .Output("to_input: float")
    .SetShapeFn(tf::shape_inference::UnknownShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaDenseReluInputGradient").Device(tf::DEVICE_CPU), DenseReluInputGradientOp);

// Of inputs 1 to 3: the gradient of each segment's largest values, the edges that won them, and each edge's row.
Winners WinnersOf(tf::OpKernelContext* context, int64_t num_rows) {
  const tf::Tensor &gradient = context->input(1), &edges = context->input(2), &rows = context->input(3);
  Require(context->input(0).dims() == 2 && gradient.dims() == 2 && edges.shape() == gradient.shape(),
          "The gradient of a largest value needs matrices, and a winner for each of its values.");
  CheckedRows(rows, num_rows, WorkersOf(context));
  return {gradient.dim_size(0), gradient.dim_size(1), FloatsOf(gradient), SpanOf<int32_t>(edges).data(),
          SpanOf<int32_t>(rows)};
}

class WinnersKernelGradientOp : public GuardedKernel {
 public:
  using GuardedKernel::GuardedKernel;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const JoinedRows x = JoinedInputs(context, 1);
    const Winners winners = WinnersOf(context, x.rows);
    float* const out = static_cast<float*>(NewOutput(context, 0, {x.Width(), winners.units}));
    WinnersKernelGradient(x.parts[0].values, x.Width(), winners, out, WorkersOf(context));
    return absl::OkStatus();
  }
};

REGISTER_OP("TfcurvaWinnersKernelGradient")
    .Input("x: float")
    .Input("gradient: float")
    .Input("edges: int32")
    .Input("indices: int32")
    .Output("to_kernel: float")
    .SetShapeFn(tf::shape_inference::UnknownShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaWinnersKernelGradient").Device(tf::DEVICE_CPU), WinnersKernelGradientOp);

class WinnersInputGradientOp : public GuardedKernel {
 public:
  using GuardedKernel::GuardedKernel;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const tf::Tensor& kernel = context->input(0);
    const int64_t num_rows = ScalarOf(context->input(4), "num_rows");
    const Winners winners = WinnersOf(context, num_rows);
    Require(kernel.dim_size(1) == winners.units, "The kernel needs a column for each unit.");
    float* const out = static_cast<float*>(NewOutput(context, 0, {num_rows, kernel.dim_size(0)}));
    WinnersInputGradient(FloatsOf(kernel), kernel.dim_size(0), winners, num_rows, out, WorkersOf(context));
    return absl::OkStatus();
  }
};

REGISTER_OP("TfcurvaWinnersInputGradient")
    .Input("kernel: float")
    .Input("gradient: float")
    .Input("edges: int32")
    .Input("indices: int32")
    .Input("num_rows: int32")
    .Output("to_input: float")
    .SetShapeFn(tf::shape_inference::UnknownShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaWinnersInputGradient").Device(tf::DEVICE_CPU), WinnersInputGradientOp);

class WeightGradientOp : public GuardedKernel {
 public:
  using GuardedKernel::GuardedKernel;

 private:
  absl::Status Run(tf::OpKernelContext* context) override {
    const tf::Tensor& gradient = context->input(1);
    Require(gradient.dims() == 2, "A kernel's gradient needs two matrices.");
    const GradientRows rows(gradient.dim_size(0), gradient.dim_size(1), FloatsOf(gradient), nullptr);
    OutputWeightGradient(context, JoinedInputs(context, 1), rows, /*scale=*/1);
    return absl::OkStatus();
  }
};

REGISTER_OP("TfcurvaWeightGradient")
    .Input("x: float")
    .Input("gradient: float")
    .Output("out: float")
    .SetShapeFn(tf::shape_inference::UnknownShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaWeightGradient").Device(tf::DEVICE_CPU), WeightGradientOp);

}  // namespace
}  // namespace tfcurva
