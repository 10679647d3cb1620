// The dataset ops: a key for each batch of each epoch, a keeper of those epochs, and batches made ahead.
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

// tf.data rebuilds a dataset whenever it optimises one, so each epoch counter lives outside, under a name.
Registry<std::atomic<int64_t>>& EpochCounters() {
  static auto* counters = new Registry<std::atomic<int64_t>>;
  return *counters;
}

class KeyDataset : public AttributeDataset {
 public:
  explicit KeyDataset(tf::OpKernelContext* context)
      : AttributeDataset(context, nullptr), seed_(Attribute<int64_t>("seed")), replays_(Attribute<int64_t>("replays")) {
    ReadElementSpec();
    next_epoch_ = EpochCounters().FindOrCreate(Attribute<std::string>("counter"), Attribute<int64_t>("first_epoch"));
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
      return Guard(
          [&] { element->push_back(ToTensor(Key::At(dataset()->seed_, Epoch() / dataset()->replays_, batch_++))); });
    }

    absl::Status SaveInternal(SerializationContext*, IteratorStateWriter* writer) override {
      std::lock_guard lock(mutex_);
      TF_RETURN_IF_ERROR(writer->WriteScalar(prefix(), "epoch", Epoch()));
      return writer->WriteScalar(prefix(), "batch", batch_);
    }

    absl::Status RestoreInternal(IteratorContext*, IteratorStateReader* reader) override {
      std::lock_guard lock(mutex_);
      TF_RETURN_IF_ERROR(reader->ReadScalar(prefix(), "epoch", &epoch_));
      return reader->ReadScalar(prefix(), "batch", &batch_);
    }

   private:
    // Claimed at first use, so that an iterator that is never read skips no epoch.
    int64_t Epoch() { return epoch_ < 0 ? epoch_ = (*dataset()->next_epoch_)++ : epoch_; }

    std::mutex mutex_;
    int64_t epoch_ = -1, batch_ = 0;
  };

  const int64_t seed_, replays_;
  std::shared_ptr<std::atomic<int64_t>> next_epoch_;
};

// Passes its input through, and checkpoints the epoch counters behind it. Their own iterators cannot be relied on
// for that: `take`, `zip` and `shard` drop theirs on reaching the end, which reading ahead does early.
class EpochKeeperDataset : public AttributeDataset {
 public:
  EpochKeeperDataset(tf::OpKernelContext* context, const DatasetBase* input)
      : AttributeDataset(context, input), seeds_(Attribute<std::string>("seeds")) {
    for (const std::string& name : Attribute<std::vector<std::string>>("counters")) {
      counters_.push_back(EpochCounters().FindOrCreate(name, 0));
    }
    ReadElementSpec();
  }

  int64_t CardinalityInternal(CardinalityOptions options) const override { return input_->Cardinality(options); }
  std::unique_ptr<IteratorBase> MakeIteratorInternal(const std::string& prefix) const override {
    return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::TfcurvaEpochKeeper"});
  }

 private:
  class Iterator : public DatasetIterator<EpochKeeperDataset> {
   public:
    using DatasetIterator::DatasetIterator;
    absl::Status Initialize(IteratorContext* context) override {
      return dataset()->input_->MakeIterator(context, this, prefix(), &input_);
    }

   protected:
    absl::Status GetNextInternal(IteratorContext* context, std::vector<tf::Tensor>* element, bool* end) override {
      return input_->GetNext(context, element, end);
    }

    absl::Status SaveInternal(SerializationContext* context, IteratorStateWriter* writer) override {
      TF_RETURN_IF_ERROR(SaveInput(context, writer, input_));
      TF_RETURN_IF_ERROR(writer->WriteScalar(prefix(), "seeds", tf::tstring(dataset()->seeds_)));
      for (size_t i = 0; i < dataset()->counters_.size(); ++i) {
        TF_RETURN_IF_ERROR(writer->WriteScalar(prefix(), Concat("next_epoch", i), dataset()->counters_[i]->load()));
      }
      return absl::OkStatus();
    }

    absl::Status RestoreInternal(IteratorContext* context, IteratorStateReader* reader) override {
      tf::tstring seeds;
      TF_RETURN_IF_ERROR(reader->ReadScalar(prefix(), "seeds", &seeds));
      if (std::string(seeds) != dataset()->seeds_) {
        return absl::FailedPreconditionError(Concat("The checkpoint is of a pipeline with seed ", seeds,
                                                    ", but this one has seed ", dataset()->seeds_,
                                                    ". Give both the same `seed`."));
      }
      for (size_t i = 0; i < dataset()->counters_.size(); ++i) {
        int64_t next_epoch;
        TF_RETURN_IF_ERROR(reader->ReadScalar(prefix(), Concat("next_epoch", i), &next_epoch));
        *dataset()->counters_[i] = next_epoch;
      }
      return RestoreInput(context, reader, input_);
    }

   private:
    std::unique_ptr<IteratorBase> input_;
  };

  const std::string seeds_;
  std::vector<std::shared_ptr<std::atomic<int64_t>>> counters_;
};

class BatchDataset : public AttributeDataset {
 public:
  BatchDataset(tf::OpKernelContext* context, const DatasetBase* input)
      : AttributeDataset(context, input), names_(Attribute<std::vector<std::string>>("names")) {
    ReadElementSpec();
    static auto* planners = new Registry<Planner>;  // By name, for the same reason as the epoch counter.
    planner_ = planners->FindOrCreate(Attribute<std::string>("planner"), Attribute<std::string>("graph"),
                                      Attribute<std::string>("request"), Attribute<std::string>("options"));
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
      TF_RETURN_IF_ERROR(Guard([&] { stream_.emplace(dataset()->planner_); }));
      return dataset()->input_->MakeIterator(context, this, prefix(), &input_);
    }

   protected:
    absl::Status GetNextInternal(IteratorContext* context, std::vector<tf::Tensor>* element, bool* end) override {
      std::lock_guard lock(mutex_);
      return Guard([&] {
        Feed(context);
        *end = stream_->Empty() && input_error_.ok();
        if (stream_->Empty()) return std::exchange(input_error_, absl::OkStatus());
        tf::CancellationManager* cancellation = context->cancellation_manager();
        *element =
            ToTensors(stream_->Pop([&] { return cancellation && cancellation->IsCancelled(); }), dataset()->names_);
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
        if (!input_error_.ok()) return;
        input_ended_ = end;
        if (end) {
          stream_->Close();
        } else {
          stream_->Push(ToSeeds(element[0], element[1]));
        }
      }
    }

    std::mutex mutex_;
    std::unique_ptr<IteratorBase> input_;
    bool input_ended_ = false;
    absl::Status input_error_;
    std::optional<BatchStream> stream_;
  };

  const std::vector<std::string> names_;
  std::shared_ptr<Planner> planner_;
};

class KeyDatasetOp : public DatasetOpKernel {
 public:
  using DatasetOpKernel::DatasetOpKernel;
  void MakeDataset(tf::OpKernelContext* context, DatasetBase** output) override {
    OP_REQUIRES_OK(context, Guard([&] { *output = new KeyDataset(context); }));
  }
};

template <class Dataset>
class UnaryOp : public UnaryDatasetOpKernel {
 public:
  using UnaryDatasetOpKernel::UnaryDatasetOpKernel;
  void MakeDataset(tf::OpKernelContext* context, DatasetBase* input, DatasetBase** output) override {
    OP_REQUIRES_OK(context, Guard([&] { *output = new Dataset(context, input); }));
  }
};

REGISTER_OP("TfcurvaKeyDataset")
    .Attr("seed: int")
    .Attr("first_epoch: int >= 0")
    .Attr("replays: int >= 1")
    .Attr("counter: string")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .Output("handle: variant")
    .SetDoNotOptimize()
    .SetShapeFn(tf::shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaKeyDataset").Device(tf::DEVICE_CPU), KeyDatasetOp);

REGISTER_OP("TfcurvaEpochKeeperDataset")
    .Input("input_dataset: variant")
    .Attr("counters: list(string)")
    .Attr("seeds: string")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .Output("handle: variant")
    .SetDoNotOptimize()
    .SetShapeFn(tf::shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaEpochKeeperDataset").Device(tf::DEVICE_CPU), UnaryOp<EpochKeeperDataset>);

REGISTER_OP("TfcurvaBatchDataset")
    .Input("input_dataset: variant")
    .Attr("graph: string")
    .Attr("request: string")
    .Attr("names: list(string)")
    .Attr("options: string")
    .Attr("planner: string")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .Output("handle: variant")
    .SetDoNotOptimize()
    .SetShapeFn(tf::shape_inference::ScalarShape);
REGISTER_KERNEL_BUILDER(Name("TfcurvaBatchDataset").Device(tf::DEVICE_CPU), UnaryOp<BatchDataset>);

}  // namespace
}  // namespace tfcurva
