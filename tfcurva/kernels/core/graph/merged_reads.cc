#include "core/graph/merged_reads.h"

namespace tfcurva {

MergedReads MergeReads(std::span<const RowList> lists, std::vector<size_t> cursors, const RowLayout& layout,
                       uint64_t run, MergeLimits limits) {
  const auto next_row = [&](size_t list) {
    return cursors[list] < lists[list].size() ? lists[list].row(cursors[list]) : kMaxRows;
  };
  const auto end_of = [&](uint64_t row) { return layout.Bytes(std::min(row + run, layout.rows)); };
  std::vector<uint64_t> heads(lists.size());
  for (size_t list = 0; list < lists.size(); ++list) heads[list] = next_row(list);
  const uint64_t gap_rows = run + limits.max_gap_bytes / layout.row_bytes;

  MergedReads reads;
  for (uint64_t first = std::ranges::min(heads); first != kMaxRows; first = std::ranges::min(heads)) {
    const uint64_t offset = layout.Offset(first);
    const uint64_t limit = std::max(first + run, layout.RowsWithin(offset + limits.max_read_bytes)) - run;
    uint64_t last = first;
    // One list's rows can bridge a gap in another's, so go round until none joins.
    for (uint64_t before = kMaxRows; before != last;) {
      before = last;
      for (size_t list = 0; list < lists.size(); ++list) {
        while (heads[list] <= std::min(limit, last + gap_rows)) {
          last = std::max(last, heads[list]);
          ++cursors[list];
          heads[list] = next_row(list);
        }
      }
    }
    reads.ranges.push_back({offset, end_of(last) - offset});
    reads.last_rows.push_back(last);
  }
  return reads;
}

}  // namespace tfcurva
