#include "core/graph/column.h"

#include "core/base/error.h"
#include "core/io/device_costs.h"

namespace tfcurva {
namespace {

// One request costs about as much as 7 to 16 KiB more of a sequential read, on the disks measured.
constexpr uint64_t kMaxGapBytes = 7 * kKiB;
constexpr uint64_t kLargePinsBytes = 16 * kMiB;
constexpr uint64_t kMaxGroupBytes = uint64_t{1} << 30;

std::optional<Rounding> RoundingOf(const Record& column) {
  if (column.Text("dtype") != "scaled8") return std::nullopt;
  return Rounding::Parse(column);
}

}  // namespace

Column::Column(const File& file, const Record& description, Ring& ring)
    : file_(file),
      ring_(ring),
      rounding_(RoundingOf(description)),
      dtype_(rounding_ ? DType::kFloat32 : DTypeNamed(description.Text("dtype"))),
      width_(description.Count("width")),
      layout_{description.Count("rows"), rounding_ ? rounding_->RowBytes() : width_ * SizeOf(dtype_),
              description.Count("group_rows"), description.Count("group_bytes")} {
  if (width_ == 0 || width_ > kMaxGroupBytes || rows() >= kMaxRows || layout_.group_rows == 0 ||
      layout_.group_bytes > kMaxGroupBytes || layout_.group_rows > layout_.group_bytes / layout_.row_bytes ||
      rows() / layout_.group_rows > INT64_MAX / layout_.group_bytes) {
    FailCorrupt("the manifest gives it an impossible shape");
  }
  if (file_.Size() < bytes()) {
    Fail(Fault::kStore, path(), " is truncated: it has ", file_.Size(), " bytes, but needs ", bytes(),
         ". Copy or import the store again.");
  }
}

void Column::Pin(uint64_t bytes) {
  const uint64_t target = layout_.RowsWithin(bytes);
  if (target == pin_target_) return;
  std::unique_lock lock(pins_mutex_);
  pin_target_ = target;
  loaded_rows_ = std::min(loaded_rows_, target);
  pins_.ReleaseFrom(layout_.Bytes(loaded_rows_));
}

std::shared_lock<std::shared_mutex> Column::LockPins() const {
  std::shared_lock<std::shared_mutex> shared(pins_mutex_);
  if (loaded_rows_ == pin_target_) return shared;
  shared.unlock();
  {
    std::unique_lock lock(pins_mutex_);
    if (loaded_rows_ < pin_target_) {
      const uint64_t end = layout_.Bytes(pin_target_);
      if (end >= kLargePinsBytes) ReturnFreeHeap();  // What earlier work left there would come on top of `memory`.
      if (pins_.size() < end) {
        loaded_rows_ = 0;
        pins_ = Pages(end);
      }
      const uint64_t start = RoundDown(layout_.Bytes(loaded_rows_), kPageBytes);
      ring_.ReadInto(file_, {start, end - start}, pins_.data() + start);
      loaded_rows_ = pin_target_;
    }
  }
  shared.lock();
  return shared;
}

uint64_t Column::Hold(RowList& list, uint64_t bytes, const BufferPool& pool, HeldRows& held) const {
  held.pins = LockPins();
  const auto enter = [&](size_t i, const char* row) { held.by_slot[list.slot(i)] = row; };
  const size_t pinned = VisitPinned(list, enter, /*run=*/1, /*prefetch_bytes=*/0);
  if (pinned == list.size()) return pinned;
  char* copies = held.buffers.emplace_back(pool.Allocate(list.DistinctFrom(pinned).size() * bytes)).get();
  const auto copy = [&](size_t, size_t i, const char* row) {
    if (i == pinned || list.row(i) != list.row(i - 1)) copies = std::copy_n(row, bytes, copies);
    enter(i, copies - bytes);
  };
  VisitOnDisk({&list, 1}, {pinned}, copy, /*run=*/1);
  return pinned;
}

double Column::RequestBytes() const { return tfcurva::RequestBytes(file_, ring_); }

MergeLimits Column::Limits() const { return {kMaxGapBytes, ring_.max_read_bytes()}; }

void Column::CheckRows(const RowList& list) const {
  for (size_t i = 0; i < list.size(); ++i) {
    if (list.row(i) >= rows()) FailCorrupt(Concat("row ", list.row(i), " is wanted, but it has ", rows()));
  }
}

void Column::Follow(std::span<RowList> lists, uint64_t bound) const {
  const bool narrow = dtype_ == DType::kUInt32;
  Visit(lists, [&](size_t list, size_t i, const char* bytes) {
    const uint64_t index = narrow ? Load<uint32_t>(bytes) : Load<uint64_t>(bytes);
    if (index >= bound) {
      FailCorrupt(Concat("row ", lists[list].row(i), " holds ", index, ", but the values must be below ", bound));
    }
    lists[list].SetRow(i, index);
  });
}

void Column::Expect(uint64_t rows, std::initializer_list<DType> dtypes) const {
  if (this->rows() != rows || width_ != 1 || rounding_ || layout_.group_bytes != layout_.row_bytes ||
      std::ranges::count(dtypes, dtype_) == 0) {
    FailCorrupt(Concat("it should be ", rows, " values of type ", NameOf(*dtypes.begin())));
  }
}

void Column::FailCorrupt(const std::string& finding) const {
  Fail(Fault::kStore, "The store of ", path(), " is corrupt: ", finding,
       ". Run `tfcurva verify` on it, and copy or import it again.");
}

}  // namespace tfcurva
