// One array of a store. Its first rows may be pinned in memory, and the rest are read on demand.
// Every read of a store goes through Visit, which checks each row, so a corrupt index is never a
// stray read. Thread safe.
#pragma once
#include <atomic>
#include <shared_mutex>

#include "core/base/dtype.h"
#include "core/base/record.h"
#include "core/graph/merged_reads.h"

namespace tfcurva {

class Column {
 public:
  Column(const std::string& directory, const Record& description, Ring& ring);

  const std::string& path() const { return file_.path(); }
  DType dtype() const { return dtype_; }
  uint64_t width() const { return width_; }
  uint64_t rows() const { return layout_.rows; }
  const RowLayout& layout() const { return layout_; }
  uint64_t bytes() const { return layout_.Bytes(rows()); }

  // Keeps the rows within the first `bytes` in memory. They load at the next visit; any excess goes now.
  void Pin(uint64_t bytes);
  uint64_t pinned_rows() const { return pin_target_; }
  bool IsResident() const { return pin_target_ == rows(); }

  // Calls `visit(list, i, bytes)` for entry i of every list, with the bytes of its row. All lists share
  // one pass over the file, in which each row is read once. Lists may be reordered. With `run` above 1,
  // the bytes go on for that many rows, or to the column's end. Returns how many entries memory served.
  template <class Visitor>
  uint64_t Visit(std::span<RowList> lists, Visitor visit, uint64_t run = 1) const;

  // Replaces each entry's row by the index stored there, which must be below `bound`.
  void Follow(std::span<RowList> lists, uint64_t bound) const;

  // Reads a column of single `T`s.
  template <class T>
  std::vector<T> Gather(std::span<const uint64_t> rows) const;

  // Throws unless this is `rows` single values of one of `dtypes`, with no padding.
  void Expect(uint64_t rows, std::initializer_list<DType> dtypes) const;
  [[noreturn]] void FailCorrupt(const std::string& finding) const;

 private:
  std::shared_lock<std::shared_mutex> LockPins() const;
  MergeLimits Limits() const;
  void CheckRows(const RowList& list) const;

  File file_;
  Ring& ring_;
  DType dtype_;
  uint64_t width_;
  RowLayout layout_;
  std::atomic<uint64_t> pin_target_ = 0;
  mutable ForkSafe<std::shared_mutex> pins_mutex_;
  mutable Pages pins_;
  mutable uint64_t loaded_rows_ = 0;
};

template <class Visitor>
uint64_t Column::Visit(std::span<RowList> lists, Visitor visit, uint64_t run) const {
  if (std::ranges::all_of(lists, [](const RowList& list) { return list.size() == 0; })) return 0;
  const RowLayout layout = layout_;  // A copy, which the compiler knows that `visit` cannot change.
  std::vector<size_t> cursors(lists.size());
  uint64_t served = 0;
  {
    constexpr size_t kPrefetchDistance = 8;
    const uint64_t prefetch_bytes = std::min<uint64_t>(layout.row_bytes, 512);
    const auto lock = LockPins();
    const char* const pins = pins_.data();
    const bool resident = loaded_rows_ == rows();
    const uint64_t pinned = resident ? rows() : loaded_rows_ - std::min(loaded_rows_, run - 1);
    for (size_t index = 0; index < lists.size(); ++index) {
      RowList& list = lists[index];
      CheckRows(list);
      if (!resident) list.Sort();
      size_t i = 0;
      for (const size_t size = list.size(); i < size && list.row(i) < pinned; ++i) {
        const char* soon = pins + layout.Offset(list.row(std::min(i + kPrefetchDistance, size - 1)));
        for (uint64_t line = 0; line < prefetch_bytes; line += 64) __builtin_prefetch(soon + line);
        visit(index, i, pins + layout.Offset(list.row(i)));
      }
      served += cursors[index] = i;
    }
    if (resident) return served;
  }
  const MergedReads reads = MergeReads(lists, cursors, layout, run, Limits());
  ring_.Read(file_, reads.ranges, [&](size_t read, const char* bytes) {
    const uint64_t start = reads.ranges[read].offset, last = reads.last_rows[read];
    for (size_t index = 0; index < lists.size(); ++index) {
      const RowList& list = lists[index];
      size_t i = cursors[index];
      for (; i < list.size() && list.row(i) <= last; ++i) visit(index, i, bytes + (layout.Offset(list.row(i)) - start));
      cursors[index] = i;
    }
  });
  return served;
}

template <class T>
std::vector<T> Column::Gather(std::span<const uint64_t> rows) const {
  RowList list;
  list.Reserve(rows.size());
  for (size_t slot = 0; slot < rows.size(); ++slot) list.Add(rows[slot], slot);
  std::vector<T> values(rows.size());
  Visit({&list, 1}, [&](size_t, size_t i, const char* bytes) { values[list.slot(i)] = Load<T>(bytes); });
  return values;
}

}  // namespace tfcurva
