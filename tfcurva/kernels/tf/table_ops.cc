// The ops on an embedding table in files. They find it by name, so they run only in the process that holds it.
#include "core/tables/row_table.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tf/bridge.h"

namespace tfcurva {
namespace {

// Its inputs start with the table's name and a vector of rows.
class TableKernel : public GuardedKernel {
 public:
  using GuardedKernel::GuardedKernel;

 private:
  absl::Status Run(tf::OpKernelContext* context) final {
    if (context->input(0).dims() != 0) return absl::InvalidArgumentError("A table's name is one string.");
    const tf::Tensor& rows = context->input(1);
    const std::shared_ptr<RowTable> table = RowTable::Find(context->input(0).scalar<tf::tstring>()());
    return RunOn(*table, {rows.unaligned_flat<int64_t>().data(), static_cast<size_t>(rows.NumElements())}, context);
  }
  virtual absl::Status RunOn(RowTable& table, std::span<const int64_t> rows, tf::OpKernelContext* context) = 0;
};

class ExpectRowsOp : public TableKernel {
  using TableKernel::TableKernel;
  absl::Status RunOn(RowTable& table, std::span<const int64_t> rows, tf::OpKernelContext* context) override {
    table.Expect(rows);
    context->set_output(0, context->input(1));
    return absl::OkStatus();
  }
};

class ReadRowsOp : public TableKernel {
  using TableKernel::TableKernel;
  absl::Status RunOn(RowTable& table, std::span<const int64_t> rows, tf::OpKernelContext* context) override {
    tf::Tensor* values;
    const tf::TensorShape shape({static_cast<int64_t>(rows.size()), static_cast<int64_t>(table.width())});
    TF_RETURN_IF_ERROR(context->allocate_output(0, shape, &values));
    table.Read(rows, values->flat<float>().data());
    return absl::OkStatus();
  }
};

class StepRowsOp : public TableKernel {
  using TableKernel::TableKernel;
  absl::Status RunOn(RowTable& table, std::span<const int64_t> rows, tf::OpKernelContext* context) override {
    const tf::Tensor &gradients = context->input(2), &rate = context->input(3);
    if (static_cast<uint64_t>(gradients.NumElements()) != rows.size() * table.width() || rate.dims() != 0) {
      return absl::InvalidArgumentError("A step takes a gradient for each row, and one rate.");
    }
    table.Step(rows, gradients.unaligned_flat<float>().data(), rate.scalar<float>()());
    return absl::OkStatus();
  }
};

}  // namespace

// It changes no value, so it is not stateful, and a dataset that holds it can still save its position.
REGISTER_OP("TfcurvaExpectRows")
    .Input("table: string")
    .Input("rows: int64")
    .Output("same_rows: int64")
    .SetShapeFn([](tf::shape_inference::InferenceContext* context) {
      context->set_output(0, context->input(1));
      return absl::OkStatus();
    });
REGISTER_OP("TfcurvaReadRows")
    .Input("table: string")
    .Input("rows: int64")
    .Output("values: float")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::UnknownShape);
REGISTER_OP("TfcurvaStepRows")
    .Input("table: string")
    .Input("rows: int64")
    .Input("gradients: float")
    .Input("rate: float")
    .SetIsStateful()
    .SetShapeFn(tf::shape_inference::NoOutputs);

REGISTER_KERNEL_BUILDER(Name("TfcurvaExpectRows").Device(tf::DEVICE_CPU), ExpectRowsOp);
REGISTER_KERNEL_BUILDER(Name("TfcurvaReadRows").Device(tf::DEVICE_CPU), ReadRowsOp);
REGISTER_KERNEL_BUILDER(Name("TfcurvaStepRows").Device(tf::DEVICE_CPU), StepRowsOp);

}  // namespace tfcurva
