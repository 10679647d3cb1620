// The two dataset ops: a key for each batch of each epoch, and batches made ahead from (seeds, key).
// They share a file because TensorFlow's dataset header takes long to compile.
#include "core/base/registry.h"
#include "core/pipeline/batch_stream.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/dataset.h"
#include "tensorflow/core/framework/op.h"
#include "tf/bridge.h"

namespace tfcurva {
namespace {

using namespace tf::data;

// A dataset that is defined by its op's attributes and at most one input, and so serialises as just those.
class AttributeDataset : public DatasetBase {
 public:
  AttributeDataset(tf::OpKernelContext* context, const DatasetBase* input)
      : DatasetBase(DatasetContext(context)), input_(input), node_(context->op_kernel().def()) {
    if (input_) input_->Ref();
  }
  ~AttributeDataset() override {
    if (input_) input_->Unref();
  }

  const tf::DataTypeVector& output_dtypes() const override { return dtypes_; }
  const std::vector<tf::PartialTensorShape>& output_shapes() const override { return shapes_; }
  std::string DebugString() const override { return node_.op(); }
  absl::Status CheckExternalState() const override { return input_ ? input_->CheckExternalState() : absl::OkStatus(); }
  absl::Status InputDatasets(std::vector<const DatasetBase*>* inputs) const override {
    if (input_) inputs->push_back(input_);
    return absl::OkStatus();
  }

 protected:
  template <class T>
  T Attribute(const char* name) const {
    T value;
    const absl::Status status = tf::GetNodeAttr(node_, name, &value);
    if (!status.ok()) Fail(Fault::kArgument, status.message());
    return value;
  }

  void ReadElementSpec() {
    dtypes_ = Attribute<tf::DataTypeVector>("output_types");
    shapes_ = Attribute<std::vector<tf::PartialTensorShape>>("output_shapes");
  }

  absl::Status AsGraphDefInternal(SerializationContext* context, DatasetGraphDefBuilder* builder,
                                  tf::Node** output) const override {
    std::vector<tf::Node*> inputs;
    if (input_) TF_RETURN_IF_ERROR(builder->AddInputDataset(context, input_, &inputs.emplace_back()));
    std::vector<std::pair<absl::string_view, tf::AttrValue>> attributes;
    for (const auto& [name, value] : node_.attr()) {
      if (!name.starts_with("_") && !name.starts_with("output_")) attributes.emplace_back(name, value);
    }
    return builder->AddDataset(this, inputs, attributes, output);
  }

  const DatasetBase* const input_;

 private:
  const tf::NodeDef node_;
  tf::DataTypeVector dtypes_;
  std::vector<tf::PartialTensorShape> shapes_;
};

class KeyDataset : public AttributeDataset {
 public:
  explicit KeyDataset(tf::OpKernelContext* context)
      : AttributeDataset(context, nullptr), seed_(Attribute<int64_t>("seed")) {
    ReadElementSpec();
    // tf.data rebuilds a dataset whenever it optimises one, so the counter lives outside, under a name.
    static auto* counters = new Registry<std::atomic<int64_t>>;
    next_epoch_ = counters->FindOrCreate(Attribute<std::string>("counter"), Attribute<int64_t>("first_epoch"));
  }

  int64_t CardinalityInternal(CardinalityOptions) const override { return kInfiniteCardinality; }
  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override {
    return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::TfcurvaKey"});
  }

 private:
  class Iterator : public DatasetIterator<KeyDataset> {
   public:
    using DatasetIterator::DatasetIterator;
    bool SymbolicCheckpointCompatible() const override { return true; }

   protected:
    absl::Status GetNextInternal(IteratorContext*, std::vector<tf::Tensor>* element, bool* end) override {
      std::lock_guard lock(mutex_);
      *end = false;
      return Guard([&] { element->push_back(ToTensor(Key::At(dataset()->seed_, Epoch(), batch_++))); });
    }

    absl::Status SaveInternal(SerializationContext*, IteratorStateWriter* writer) override {
      std::lock_guard lock(mutex_);
      TF_RETURN_IF_ERROR(writer->WriteScalar(prefix(), "seed", dataset()->seed_));
      TF_RETURN_IF_ERROR(writer->WriteScalar(prefix(), "epoch", Epoch()));
      return writer->WriteScalar(prefix(), "batch", batch_);
    }

    absl::Status RestoreInternal(IteratorContext*, IteratorStateReader* reader) override {
      std::lock_guard lock(mutex_);
      int64_t seed;
      TF_RETURN_IF_ERROR(reader->ReadScalar(prefix(), "seed", &seed));
      if (seed != dataset()->seed_) {
        return absl::FailedPreconditionError(Concat("The checkpoint is of a pipeline with seed ", seed,
                                                    ", but this one has seed ", dataset()->seed_,
                                                    ". Give both the same `seed`."));
      }
      TF_RETURN_IF_ERROR(reader->ReadScalar(prefix(), "epoch", &epoch_));
      *dataset()->next_epoch_ = epoch_ + 1;
      return reader->ReadScalar(prefix(), "batch", &batch_);
    }

   private:
    // Claimed at first use, so that an iterator that is never read skips no epoch.
    int64_t Epoch() { return epoch_ < 0 ? epoch_ = (*dataset()->next_epoch_)++ : epoch_; }

    std::mutex mutex_;
    int64_t epoch_ = -1, batch_ = 0;
  };

  const int64_t seed_;
  std::shared_ptr<std::atomic<int64_t>> next_epoch_;
};

class BatchDataset : public AttributeDataset {
 public:
  BatchDataset(tf::OpKernelContext* context, const DatasetBase* input)
      : AttributeDataset(context, input),
        maker_(std::make_shared<BatchMaker>(Graph::Open(Attribute<std::string>("graph")),
                                            Attribute<std::string>("request"))),
        names_(Attribute<std::vector<std::string>>("names")),
        prefetch_(Attribute<int64_t>("prefetch")) {
    ReadElementSpec();
    if (input->output_dtypes().size() != 2) Fail(Fault::kArgument, "The input must be pairs of seeds and a key.");
  }

  int64_t CardinalityInternal(CardinalityOptions options) const override { return input_->Cardinality(options); }
  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override {
    return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::TfcurvaBatch"});
  }

 private:
  class Iterator : public DatasetIterator<BatchDataset> {
   public:
    using DatasetIterator::DatasetIterator;

    absl::Status Initialize(IteratorContext* context) override {
      TF_RETURN_IF_ERROR(Guard([&] { stream_.emplace(dataset()->maker_, dataset()->prefetch_); }));
      return dataset()->input_->MakeIterator(context, this, prefix(), &input_);
    }

   protected:
    absl::Status GetNextInternal(IteratorContext* context, std::vector<tf::Tensor>* element, bool* end) override {
      std::lock_guard lock(mutex_);
      return Guard([&] {
        Feed(context);
        *end = stream_->Empty() && input_error_.ok();
        if (stream_->Empty()) return std::exchange(input_error_, absl::OkStatus());
        *element = ToTensors(stream_->Pop(), dataset()->names_);
        Feed(context);
        return absl::OkStatus();
      });
    }

    absl::Status SaveInternal(SerializationContext* context, IteratorStateWriter* writer) override {
      std::lock_guard lock(mutex_);
      return Guard([&]() -> absl::Status {
        const std::vector<Seeds> pending = stream_->Pending();
        TF_RETURN_IF_ERROR(writer->WriteScalar(prefix(), "pending", static_cast<int64_t>(pending.size())));
        for (size_t i = 0; i < pending.size(); ++i) {
          TF_RETURN_IF_ERROR(
              writer->WriteTensor(prefix(), Concat("ids", i), ToTensor(pending[i].ids, pending[i].shape)));
          TF_RETURN_IF_ERROR(writer->WriteTensor(prefix(), Concat("key", i), ToTensor(pending[i].key)));
        }
        return SaveInput(context, writer, input_);
      });
    }

    absl::Status RestoreInternal(IteratorContext* context, IteratorStateReader* reader) override {
      std::lock_guard lock(mutex_);
      return Guard([&]() -> absl::Status {
        int64_t pending;
        TF_RETURN_IF_ERROR(reader->ReadScalar(prefix(), "pending", &pending));
        for (int64_t i = 0; i < pending; ++i) {
          tf::Tensor ids, key;
          TF_RETURN_IF_ERROR(reader->ReadTensor(context->flr(), prefix(), Concat("ids", i), &ids));
          TF_RETURN_IF_ERROR(reader->ReadTensor(context->flr(), prefix(), Concat("key", i), &key));
          stream_->Push(ToSeeds(ids, key));
        }
        return RestoreInput(context, reader, input_);
      });
    }

   private:
    // An error in the input waits until the batches before it have been handed over.
    void Feed(IteratorContext* context) {
      while (!input_ended_ && input_error_.ok() && stream_->HasRoom()) {
        std::vector<tf::Tensor> element;
        bool end = false;
        input_error_ = input_->GetNext(context, &element, &end);
        if (!input_error_.ok() || (input_ended_ = end)) return;
        stream_->Push(ToSeeds(element[0], element[1]));
      }
    }

    std::mutex mutex_;
    std::unique_ptr<IteratorBase> input_;
    bool input_ended_ = false;
    absl::Status input_error_;
    std::optional<BatchStream> stream_;
  };

  const std::shared_ptr<const BatchMaker> maker_;
  const std::vector<std::string> names_;
  const int64_t prefetch_;
};

class KeyDatasetOp : public DatasetOpKernel {
 public:
  using DatasetOpKernel::DatasetOpKernel;
  void MakeDataset(tf::OpKernelContext* context, DatasetBase** output) override {
    OP_REQUIRES_OK(context, Guard([&] { *output = new KeyDataset(context); }));
  }
};

class BatchDatasetOp : public UnaryDatasetOpKernel {
 public:
  using UnaryDatasetOpKernel::UnaryDatasetOpKernel;
  void MakeDataset(tf::OpKernelContext* context, DatasetBase* input, DatasetBase** output) override {
    OP_REQUIRES_OK(context, Guard([&] { *output = new BatchDataset(context, input); }));
  }
};

REGISTER_OP("TfcurvaKeyDataset")
    .Attr("seed: int")
    .Attr("first_epoch: int >= 0")
    .Attr("counter: string")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .Output("handle: variant")
    .SetDoNotOptimize()
    .SetShapeFn(tf::shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaKeyDataset").Device(tf::DEVICE_CPU), KeyDatasetOp);

REGISTER_OP("TfcurvaBatchDataset")
    .Input("input_dataset: variant")
    .Attr("graph: string")
    .Attr("request: string")
    .Attr("names: list(string)")
    .Attr("prefetch: int >= 0")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .Output("handle: variant")
    .SetDoNotOptimize()
    .SetShapeFn(tf::shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaBatchDataset").Device(tf::DEVICE_CPU), BatchDatasetOp);

}  // namespace
}  // namespace tfcurva
