// The loss of links, and its gradient.
#include "core/dense/link_loss.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tf/bridge.h"

namespace tfcurva {
namespace {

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
    const auto values = [&](int input) { return context->input(input).unaligned_flat<float>().data(); };
    tf::Tensor* out;
    TF_RETURN_IF_ERROR(context->forward_input_or_allocate_output({0}, 0, context->input(0).shape(), &out));
    LinkEntropiesGradient(links, values(2), values(3), values(4), WorkersOf(context), out->flat<float>().data());
    return absl::OkStatus();
  }
};

}  // namespace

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

REGISTER_KERNEL_BUILDER(Name("TfcurvaLinkEntropies").Device(tf::DEVICE_CPU), LinkEntropiesOp);
REGISTER_KERNEL_BUILDER(Name("TfcurvaLinkEntropiesGradient").Device(tf::DEVICE_CPU), LinkEntropiesGradientOp);

}  // namespace tfcurva
