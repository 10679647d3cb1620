// Between the core and TensorFlow: errors, tensors and keys.
#pragma once
#include <type_traits>

#include "core/base/error.h"
#include "core/base/workers.h"
#include "core/sampling/batch.h"
#include "tensorflow/core/framework/allocation_description.pb.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/threadpool.h"

namespace tfcurva {

namespace tf = ::tensorflow;

inline absl::StatusCode CodeOf(Fault fault) {
  switch (fault) {
    case Fault::kArgument:
      return absl::StatusCode::kInvalidArgument;
    case Fault::kStore:
      return absl::StatusCode::kDataLoss;
    case Fault::kBudget:
      return absl::StatusCode::kResourceExhausted;
    case Fault::kCancelled:
      return absl::StatusCode::kCancelled;
    case Fault::kIo:
      break;
  }
  return absl::StatusCode::kFailedPrecondition;
}

// An exception that leaves an op kills the process, so every call into the core goes through this.
// `body` returns a status or nothing.
template <class Body>
absl::Status Guard(Body&& body) noexcept {
  try {
    if constexpr (std::is_void_v<std::invoke_result_t<Body>>) {
      body();
      return absl::OkStatus();
    } else {
      return body();
    }
  } catch (const Error& error) {
    return {CodeOf(error.fault()), error.what()};
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("tfcurva ran out of memory. Use a smaller batch, fanouts or `memory`.");
  } catch (const std::exception& error) {
    return absl::InternalError(error.what());
  }
}

// An op whose Run may throw.
class GuardedKernel : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(tf::OpKernelContext* context) final {
    OP_REQUIRES_OK(context, Guard([&] { return Run(context); }));
  }

 private:
  virtual absl::Status Run(tf::OpKernelContext* context) = 0;
};

inline Workers WorkersOf(tf::OpKernelContext* context) {
  const auto* pool = context->device()->tensorflow_cpu_worker_threads();
  return {pool->num_threads, [pool](std::function<void()> work) { pool->workers->Schedule(std::move(work)); }};
}

inline constexpr std::pair<DType, tf::DataType> kTensorTypes[] = {
    {DType::kFloat32, tf::DT_FLOAT},  {DType::kInt32, tf::DT_INT32},  {DType::kInt64, tf::DT_INT64},
    {DType::kFloat64, tf::DT_DOUBLE}, {DType::kFloat16, tf::DT_HALF}, {DType::kBFloat16, tf::DT_BFLOAT16}};

inline tf::DataType TensorType(DType dtype) {
  for (const auto& [ours, theirs] : kTensorTypes) {
    if (ours == dtype) return theirs;
  }
  Fail(Fault::kArgument, "No op gives ", NameOf(dtype), ".");
}

inline DType DTypeOf(tf::DataType type) {
  for (const auto& [ours, theirs] : kTensorTypes) {
    if (theirs == type) return ours;
  }
  Fail(Fault::kArgument, "No op takes ", tf::DataTypeString(type), ".");
}

// Wraps the array's memory without a copy.
inline tf::Tensor ToTensor(const Array& array) {
  class Buffer : public tf::TensorBuffer {
   public:
    explicit Buffer(const Array& array) : TensorBuffer(array.data.get()), data_(array.data), bytes_(array.Bytes()) {}
    size_t size() const override { return bytes_; }
    TensorBuffer* root_buffer() override { return this; }
    void FillAllocationDescription(tf::AllocationDescription* description) const override {
      description->set_requested_bytes(bytes_);
      description->set_allocator_name("tfcurva");
    }
    tf::AllocatorMemoryType GetMemoryType() const override { return tf::AllocatorMemoryType::kHostPageable; }

   private:
    std::shared_ptr<char> data_;
    size_t bytes_;
  };
  return {TensorType(array.spec.dtype), tf::TensorShape(array.spec.shape),
          tf::core::RefCountPtr<tf::TensorBuffer>(new Buffer(array))};
}

// The arrays of these names, in this order.
inline std::vector<tf::Tensor> ToTensors(const Batch& batch, const std::vector<std::string>& names) {
  std::vector<tf::Tensor> tensors;
  for (const std::string& name : names) {
    const auto array = std::ranges::find(batch, name, [](const Array& array) { return array.spec.name; });
    if (array == batch.end()) Fail(Fault::kArgument, "The batch has no output '", name, "'.");
    tensors.push_back(ToTensor(*array));
  }
  return tensors;
}

inline tf::Tensor ToTensor(std::span<const int64_t> values, const std::vector<int64_t>& shape) {
  tf::Tensor tensor(tf::DT_INT64, tf::TensorShape(shape));
  std::ranges::copy(values, tensor.flat<int64_t>().data());
  return tensor;
}

inline tf::Tensor ToTensor(Key key) {
  return ToTensor(std::vector{static_cast<int64_t>(key.seed), static_cast<int64_t>(key.counter)}, {2});
}

inline Key ToKey(const tf::Tensor& key) {
  if (key.dtype() != tf::DT_INT64 || key.shape() != tf::TensorShape({2})) {
    Fail(Fault::kArgument, "`seed` must be an int64 tensor of shape [2], but has shape ", key.shape().DebugString(),
         ".");
  }
  return {static_cast<uint64_t>(key.vec<int64_t>()(0)), static_cast<uint64_t>(key.vec<int64_t>()(1))};
}

inline Seeds ToSeeds(const tf::Tensor& ids, const tf::Tensor& key) {
  if (ids.dtype() != tf::DT_INT64) Fail(Fault::kArgument, "Vertex ids must be int64.");
  const int64_t* first = ids.unaligned_flat<int64_t>().data();
  const auto shape = ids.shape().dim_sizes();
  return {{first, first + ids.NumElements()}, {shape.begin(), shape.end()}, ToKey(key)};
}

}  // namespace tfcurva
