// The loss of links, and its gradient.
#include "core/dense/link_loss.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tf/bridge.h"

namespace tfcurva {
namespace {

const float* FloatsOf(tf::OpKernelContext* context, int input) {
  return context->input(input).unaligned_flat<float>().data();
}

// From the first two inputs. Any others have a value for each row.
LinkScores LinksOf(tf::OpKernelContext* context) {
  const tf::Tensor &scores = context->input(0), &labels = context->input(1);
  bool fit = scores.dims() == 2 && scores.shape() == labels.shape() && (scores.dim_size(1) || !scores.dim_size(0));
  for (int i = 2; fit && i < context->num_inputs(); ++i) fit = context->input(i).NumElements() == scores.dim_size(0);
  if (!fit) Fail(Fault::kArgument, "The scores and the labels of links must be matrices of one shape.");
  return {scores.unaligned_flat<float>().data(), labels.unaligned_flat<float>().data(), scores.dim_size(0),
          scores.dim_size(1)};
}

class LinkEntropiesOp : public GuardedKernel {
  using GuardedKernel::GuardedKernel;
  absl::Status Run(tf::OpKernelContext* context) override {
    const LinkScores links = LinksOf(context);
    tf::Tensor *entropies, *log_sums;
    TF_RETURN_IF_ERROR(context->allocate_output(0, {links.rows}, &entropies));
    TF_RETURN_IF_ERROR(context->allocate_output(1, {links.rows}, &log_sums));
    LinkEntropies(links, WorkersOf(context), entropies->flat<float>().data(), log_sums->flat<float>().data());
    return absl::OkStatus();
  }
};

class LinkEntropiesGradientOp : public GuardedKernel {
  using GuardedKernel::GuardedKernel;
  absl::Status Run(tf::OpKernelContext* context) override {
    const LinkScores links = LinksOf(context);
    tf::Tensor* out;
    TF_RETURN_IF_ERROR(context->forward_input_or_allocate_output({0}, 0, context->input(0).shape(), &out));
    LinkEntropiesGradient(links, FloatsOf(context, 2), FloatsOf(context, 3), FloatsOf(context, 4), WorkersOf(context),
                          out->flat<float>().data());
    return absl::OkStatus();
  }
};

class LinkLogSumsOp : public GuardedKernel {
  using GuardedKernel::GuardedKernel;
  absl::Status Run(tf::OpKernelContext* context) override {
    const tf::Tensor &queries = context->input(1), &negatives = context->input(2);
    if (queries.dims() != 2 || negatives.dims() != 2 || queries.dim_size(1) != negatives.dim_size(1)) {
      Fail(Fault::kArgument, "The queries and the negatives of links must be matrices of one width.");
    }
    const int64_t rows = queries.dim_size(0), count = negatives.dim_size(0), labels = context->input(3).NumElements();
    if (context->input(0).NumElements() != rows || (labels != 0 && labels != rows * (1 + count))) {
      Fail(Fault::kArgument, "The scores and the labels of links must be matrices of one shape.");
    }
    tf::Tensor *log_sums, *shares, *expected;
    TF_RETURN_IF_ERROR(context->allocate_output(0, {rows}, &log_sums));
    TF_RETURN_IF_ERROR(context->allocate_output(1, {NumLinkShares(rows, count)}, &shares));
    TF_RETURN_IF_ERROR(context->allocate_output(2, queries.shape(), &expected));
    const LinkProducts links{FloatsOf(context, 0),
                             FloatsOf(context, 1),
                             FloatsOf(context, 2),
                             labels ? FloatsOf(context, 3) : nullptr,
                             rows,
                             count,
                             queries.dim_size(1)};
    LinkLogSums(links, WorkersOf(context), log_sums->flat<float>().data(), shares->flat<float>().data(),
                expected->flat<float>().data());
    return absl::OkStatus();
  }
};

class SumByLinkSharesOp : public GuardedKernel {
  using GuardedKernel::GuardedKernel;
  absl::Status Run(tf::OpKernelContext* context) override {
    const tf::Tensor &by_row = context->input(1), &negatives = context->input(2);
    if (by_row.dims() != 2 || negatives.dims() != 2 || by_row.dim_size(0) != negatives.dim_size(1) ||
        context->input(0).NumElements() != NumLinkShares(by_row.dim_size(1), negatives.dim_size(0))) {
      Fail(Fault::kArgument, "The shares of links do not suit their rows and their negatives.");
    }
    tf::Tensor* out;
    TF_RETURN_IF_ERROR(context->allocate_output(0, negatives.shape(), &out));
    SumByLinkShares(FloatsOf(context, 0), FloatsOf(context, 1), by_row.dim_size(1), negatives.dim_size(0),
                    negatives.dim_size(1), WorkersOf(context), out->flat<float>().data());
    return absl::OkStatus();
  }
};

}  // namespace

REGISTER_OP("TfcurvaLinkLogSums")
    .Input("own: float")
    .Input("queries: float")
    .Input("negatives: float")
    .Input("labels: float")
    .Output("log_sums: float")
    .Output("shares: float")
    .Output("expected: float")
    .SetShapeFn([](tf::shape_inference::InferenceContext* context) {
      context->set_output(0, context->input(0));
      context->set_output(1, context->Vector(context->UnknownDim()));
      context->set_output(2, context->input(1));
      return absl::OkStatus();
    });
REGISTER_OP("TfcurvaSumByLinkShares")
    .Input("shares: float")
    .Input("by_row: float")
    .Input("negatives: float")
    .Output("sums: float")
    .SetShapeFn([](tf::shape_inference::InferenceContext* context) {
      context->set_output(0, context->input(2));
      return absl::OkStatus();
    });
REGISTER_OP("TfcurvaLinkEntropies")
    .Input("scores: float")
    .Input("labels: float")
    .Output("entropies: float")
    .Output("log_sums: float")
    .SetShapeFn([](tf::shape_inference::InferenceContext* context) {
      for (int output : {0, 1}) context->set_output(output, context->Vector(context->UnknownDim()));
      return absl::OkStatus();
    });
REGISTER_OP("TfcurvaLinkEntropiesGradient")
    .Input("scores: float")
    .Input("labels: float")
    .Input("log_sums: float")
    .Input("entropy_gradients: float")
    .Input("log_sum_gradients: float")
    .Output("gradients: float")
    .SetShapeFn(tf::shape_inference::UnchangedShape);

REGISTER_KERNEL_BUILDER(Name("TfcurvaLinkLogSums").Device(tf::DEVICE_CPU), LinkLogSumsOp);
REGISTER_KERNEL_BUILDER(Name("TfcurvaSumByLinkShares").Device(tf::DEVICE_CPU), SumByLinkSharesOp);
REGISTER_KERNEL_BUILDER(Name("TfcurvaLinkEntropies").Device(tf::DEVICE_CPU), LinkEntropiesOp);
REGISTER_KERNEL_BUILDER(Name("TfcurvaLinkEntropiesGradient").Device(tf::DEVICE_CPU), LinkEntropiesGradientOp);

}  // namespace tfcurva
