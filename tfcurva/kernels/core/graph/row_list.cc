#include "core/graph/row_list.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/base/error.h"

namespace tfcurva {

// A radix sort: about eight times as fast as std::sort on a batch's hundred thousand rows.
void RowList::Sort() {
  const auto row_of = [](uint64_t entry) { return entry >> kSlotBits; };
  if (std::ranges::is_sorted(entries_, {}, row_of)) return;
  const int row_bits = std::bit_width(row_of(std::ranges::max(entries_)));
  const int widest_digit = std::clamp<int>(std::bit_width(entries_.size()), 4, 12);
  const int passes = (row_bits + widest_digit - 1) / widest_digit, digit_bits = (row_bits + passes - 1) / passes;
  const uint64_t mask = (uint64_t{1} << digit_bits) - 1;

  std::vector<uint64_t> sorted(entries_.size());
  std::vector<uint32_t> starts(mask + 1);
  for (int shift = kSlotBits; shift < kSlotBits + row_bits; shift += digit_bits) {
    std::ranges::fill(starts, 0);
    for (const uint64_t entry : entries_) ++starts[entry >> shift & mask];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0u);
    for (const uint64_t entry : entries_) sorted[starts[entry >> shift & mask]++] = entry;
    entries_.swap(sorted);
  }
  // A list that moved would leave a hole in the heap of the thread that made it.
  if (passes % 2 == 1) {
    std::ranges::copy(entries_, sorted.begin());
    entries_.swap(sorted);
  }
}

size_t RowList::CountBelow(uint64_t row) const {
  return std::ranges::partition_point(entries_, [&](uint64_t entry) { return entry >> kSlotBits < row; }) -
         entries_.begin();
}

RowList RowList::DistinctFrom(size_t start) const {
  RowList distinct;
  distinct.Reserve(size() - start);
  for (size_t i = start; i < size(); ++i) {
    if (i == start || row(i) != row(i - 1)) distinct.AddEntry(entries_[i]);
  }
  return distinct;
}

void CheckBatchLimit(uint64_t count, const char* things) {
  if (count > kMaxSlots) {
    Fail(Fault::kArgument, "One batch would hold ", count, " ", things, ", but the limit is ", kMaxSlots,
         ". Use a smaller batch or smaller fanouts.");
  }
}

}  // namespace tfcurva
