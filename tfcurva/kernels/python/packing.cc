// What writing and packing a store need of the core: rounding to 8 bits, and moving rows past the page cache.
#include "core/base/error.h"
#include "core/base/rounding.h"
#include "core/packing/row_shuffle.h"
#include "python/arrays.h"

namespace tfcurva {
namespace {

py::array AsBytes(std::shared_ptr<char> data, std::vector<int64_t> shape) {
  return ToNumpy(Array{{"", DType::kUInt8, std::move(shape)}, std::move(data)});
}

// Its arrays reuse a few buffers, since fresh pages cost more than the disk does.
struct Disk {
  static constexpr unsigned kDepth = 32;
  static constexpr size_t kIdleBuffers = 3;

  explicit Disk(uint64_t staging_bytes) : ring({"auto", kDepth, staging_bytes}, stats) {}

  py::array Read(const std::string& path, uint64_t offset, uint64_t size) {
    const uint64_t skipped = offset % kPageBytes;
    const std::shared_ptr<char> pages = pool.AllocatePages(skipped + size);
    WithoutGil([&] { ring.ReadInto(File(path), {offset - skipped, skipped + size}, pages.get()); });
    return AsBytes({pages, pages.get() + skipped}, {static_cast<int64_t>(size)});
  }

  Stats stats;
  Ring ring;
  BufferPool pool{kIdleBuffers};
};

class Shuffle {
 public:
  Shuffle(Disk& disk, const std::string& scratch, uint64_t rows, uint64_t row_bytes, uint64_t bucket_rows,
          uint64_t buffer_bytes)
      : disk_(disk),
        row_bytes_(row_bytes),
        shuffle_({rows, row_bytes, std::max<uint64_t>(bucket_rows, 1), buffer_bytes}, scratch, disk.ring, disk.stats) {}

  void Add(const Input<uint8_t>& rows, const Input<uint32_t>& destinations) {
    if (rows.size() != destinations.size() * row_bytes_) Fail(Fault::kArgument, "Each row needs one destination.");
    WithoutGil([&] { shuffle_.Add(reinterpret_cast<const char*>(rows.data()), Span(destinations)); });
  }

  uint64_t num_buckets() const { return shuffle_.num_buckets(); }

  py::array Ordered(uint64_t bucket) {
    const std::shared_ptr<char> rows = WithoutGil([&] { return shuffle_.Ordered(bucket, disk_.pool); });
    return AsBytes(rows, {static_cast<int64_t>(shuffle_.RowsIn(bucket)), row_bytes_});
  }

 private:
  Disk& disk_;
  const int64_t row_bytes_;
  RowShuffle shuffle_;
};

// Returns the stored rows, and each column's sum of squared errors and number of clipped values.
py::tuple Encode(const std::string& column, const Input<float>& values) {
  const Rounding rounding = Rounding::Parse(Record::Parse(column).at(0));
  const int64_t width = rounding.width();
  if (values.ndim() != 2 || values.shape(1) != width) Fail(Fault::kArgument, "The rows do not suit their scales.");
  const int64_t rows = values.shape(0), row_bytes = rounding.RowBytes();
  Input<uint8_t> stored({rows, row_bytes});
  char* const out = reinterpret_cast<char*>(stored.mutable_data());
  std::vector<double> squared_errors(width);
  std::vector<int64_t> clipped(width);
  WithoutGil([&] { rounding.Encode(values.data(), rows, out, {squared_errors.data(), clipped.data()}); });
  return py::make_tuple(stored, Input<double>(width, squared_errors.data()), ToNumpy(clipped));
}

}  // namespace

void DefinePacking(py::module_& module) {
  py::class_<Disk>(module, "Disk").def(py::init<uint64_t>()).def("read", &Disk::Read);
  py::class_<Shuffle>(module, "Shuffle")
      .def(py::init<Disk&, const std::string&, uint64_t, uint64_t, uint64_t, uint64_t>(), py::keep_alive<1, 2>())
      .def("add", &Shuffle::Add)
      .def("num_buckets", &Shuffle::num_buckets)
      .def("ordered", &Shuffle::Ordered);
  module.def("encode_rounded", Encode);
}

}  // namespace tfcurva
