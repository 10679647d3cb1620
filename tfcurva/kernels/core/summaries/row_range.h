// Consecutive short rows of a column, copied out in long reads. Where most of a range is wanted, that costs far less
// than listing each row, and several searches can then share one read.
#pragma once

#include "core/graph/column.h"

namespace tfcurva {

class RowRange {
 public:
  // Whether it is worth it for so many visits to those rows, and takes little memory.
  static bool Suits(const Column& column, uint64_t first, uint64_t end, uint64_t visits);

  RowRange(const Column& column, uint64_t first, uint64_t end);

  const char* operator[](uint64_t row) const { return bytes_.get() + (row - first_) * row_bytes_; }

 private:
  uint64_t first_, row_bytes_;
  std::unique_ptr<char[]> bytes_;
};

inline constexpr uint64_t kNoRow = UINT64_MAX;

// Calls `visit(i, bytes)` for each of `rows` but those that are kNoRow. Rows that ascend are visited in their order.
template <class Visitor>
void VisitRows(const Column& column, std::span<const uint64_t> rows, Visitor visit) {
  uint64_t first = kNoRow, end = 0;
  for (const uint64_t row : rows) first = std::min(first, row), end = std::max(end, row + 1);
  if (RowRange::Suits(column, first, end, rows.size())) {
    const RowRange range(column, first, end);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (rows[i] != kNoRow) visit(i, range[rows[i]]);
    }
    return;
  }
  RowList list;
  list.Reserve(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] != kNoRow) list.Add(rows[i], i);
  }
  column.Visit({&list, 1}, [&](size_t, size_t i, const char* bytes) { visit(list.slot(i), bytes); });
}

// Replaces each of `rows` by the index stored there, which must be below `bound`.
void FollowRows(const Column& column, std::span<uint64_t> rows, uint64_t bound);

}  // namespace tfcurva
