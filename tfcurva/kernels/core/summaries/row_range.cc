#include "core/summaries/row_range.h"

#include "core/base/error.h"

namespace tfcurva {
namespace {

constexpr uint64_t kBytesOfRun = 512, kRangeBytesPerVisit = 32;

}  // namespace

bool RowRange::Suits(const Column& column, uint64_t first, uint64_t end, uint64_t visits) {
  const RowLayout& layout = column.layout();
  const bool has_no_padding = layout.group_bytes == layout.group_rows * layout.row_bytes;
  return first < end && end <= column.rows() && has_no_padding && layout.row_bytes <= kBytesOfRun &&
         (end - first) * layout.row_bytes <= kRangeBytesPerVisit * visits;
}

RowRange::RowRange(const Column& column, uint64_t first, uint64_t end)
    : first_(first), row_bytes_(column.layout().row_bytes), bytes_(new char[(end - first) * row_bytes_]) {
  const uint64_t run = kBytesOfRun / row_bytes_;
  RowList starts;
  for (uint64_t row = first; row < end; row += run) starts.Add(row, 0);
  const auto copy = [&](size_t, size_t i, const char* stored) {
    const uint64_t row = starts.row(i);
    std::memcpy(bytes_.get() + (row - first) * row_bytes_, stored, std::min(run, end - row) * row_bytes_);
  };
  column.Visit({&starts, 1}, copy, run);
}

void FollowRows(const Column& column, std::span<uint64_t> rows, uint64_t bound) {
  const bool is_narrow = column.dtype() == DType::kUInt32;
  VisitRows(column, rows, [&](size_t i, const char* bytes) {
    rows[i] = is_narrow ? Load<uint32_t>(bytes) : Load<uint64_t>(bytes);
    if (rows[i] >= bound) column.FailCorrupt(Concat("it holds ", rows[i], ", but the values must be below ", bound));
  });
}

}  // namespace tfcurva
