// Turns wanted rows into disk reads. Skipping a short gap costs more than reading through it, so
// near rows share a read, whichever batch wants them. Pure: no I/O, safe on any thread.
#pragma once
#include <algorithm>
#include <span>
#include <vector>

#include "core/graph/row_list.h"
#include "core/io/ring.h"

namespace tfcurva {

// Where a column's rows lie in its file: in groups, each padded so that no row crosses a block needlessly.
struct RowLayout {
  uint64_t rows, row_bytes, group_rows, group_bytes;

  uint64_t Offset(uint64_t row) const {
    return group_rows == 1 ? row * group_bytes : row / group_rows * group_bytes + row % group_rows * row_bytes;
  }
  // The bytes that the first `count` rows span.
  uint64_t Bytes(uint64_t count) const { return count == 0 ? 0 : Offset(count - 1) + row_bytes; }
  // How many rows lie wholly within the first `bytes`.
  uint64_t RowsWithin(uint64_t bytes) const {
    return std::min(rows, bytes / group_bytes * group_rows + std::min(group_rows, bytes % group_bytes / row_bytes));
  }
};

struct MergeLimits {
  uint64_t max_gap_bytes;   // The most unwanted bytes worth reading to save a request.
  uint64_t max_read_bytes;  // A read grows past this only to hold a single entry.
};

struct MergedReads {
  std::vector<ByteRange> ranges;
  std::vector<uint64_t> last_rows;  // A range serves the entries up to this row that no earlier one served.
};

// Plans for the entries of each sorted list from its `starts` on. Each wants `run` rows, or as many as remain.
MergedReads MergeReads(std::span<const RowList> lists, std::vector<size_t> starts, const RowLayout& layout,
                       uint64_t run, MergeLimits limits);

}  // namespace tfcurva
