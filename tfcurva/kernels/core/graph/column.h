// One array of a store. Its first rows may be pinned in memory, and the rest are read on demand.
// Every read of a store goes through Visit, which checks each row, so a corrupt index is never a
// stray read. Thread safe.
#pragma once
#include <atomic>
#include <numeric>
#include <optional>
#include <shared_mutex>

#include "core/base/rounding.h"
#include "core/base/stage.h"
#include "core/graph/merged_reads.h"

namespace tfcurva {

// The addresses of some stored rows, which stay valid for as long as this does.
struct HeldRows {
  std::vector<const char*> by_slot;
  std::vector<std::shared_ptr<char>> buffers;
  std::shared_lock<std::shared_mutex> pins;
};

class Column {
 public:
  Column(const File& file, const Record& description, Ring& ring);

  const std::string& path() const { return file_.path(); }
  // That of a rounded column's values is float32.
  DType dtype() const { return dtype_; }
  const Rounding* rounding() const { return rounding_ ? &*rounding_ : nullptr; }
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
  // Within a Stage, several lists may be visited at once.
  template <class Visitor>
  uint64_t Visit(std::span<RowList> lists, Visitor visit, uint64_t run = 1) const;

  // Enters the address of each entry's row in `held`, which takes one such call. It copies the first `bytes` of those
  // that are not pinned. Returns how many entries memory served.
  uint64_t Hold(RowList& list, uint64_t bytes, const BufferPool& pool, HeldRows& held) const;

  double RequestBytes() const;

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
  // Needs the pins locked. Returns how many of the list's first entries it visited.
  template <class Visitor>
  size_t VisitPinned(RowList& list, Visitor visit, uint64_t run, uint64_t prefetch_bytes) const;
  // Visits each list from its cursor on.
  template <class Visitor>
  void VisitOnDisk(std::span<RowList> lists, std::vector<size_t> cursors, Visitor visit, uint64_t run) const;
  MergeLimits Limits() const;
  void CheckRows(const RowList& list) const;

  const File& file_;
  Ring& ring_;
  std::optional<Rounding> rounding_;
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
  std::vector<size_t> cursors(lists.size());
  {
    const auto lock = LockPins();
    const uint64_t prefetch_bytes = std::min<uint64_t>(layout_.row_bytes, 512);
    Stage::workers().Run(lists.size(), [&](size_t index) {
      const auto visit_entry = [&](size_t i, const char* bytes) { visit(index, i, bytes); };
      cursors[index] = VisitPinned(lists[index], visit_entry, run, prefetch_bytes);
    });
  }
  VisitOnDisk(lists, cursors, visit, run);
  return std::accumulate(cursors.begin(), cursors.end(), uint64_t{0});
}

template <class Visitor>
size_t Column::VisitPinned(RowList& list, Visitor visit, uint64_t run, uint64_t prefetch_bytes) const {
  constexpr size_t kPrefetchDistance = 8, kShortRowPrefetchDistance = 32;
  const size_t distance = prefetch_bytes > 64 ? kPrefetchDistance : kShortRowPrefetchDistance;
  const RowLayout layout = layout_;  // A copy, which the compiler knows that `visit` cannot change.
  const char* const pins = pins_.data();
  const bool resident = loaded_rows_ == rows();
  const uint64_t pinned = resident ? rows() : loaded_rows_ - std::min(loaded_rows_, run - 1);
  CheckRows(list);
  if (!resident) list.Sort();
  size_t i = 0;
  for (const size_t size = list.size(); i < size && list.row(i) < pinned; ++i) {
    const char* soon = pins + layout.Offset(list.row(std::min(i + distance, size - 1)));
    for (uint64_t line = 0; line < prefetch_bytes; line += 64) __builtin_prefetch(soon + line);
    visit(i, pins + layout.Offset(list.row(i)));
  }
  return i;
}

template <class Visitor>
void Column::VisitOnDisk(std::span<RowList> lists, std::vector<size_t> cursors, Visitor visit, uint64_t run) const {
  uint64_t entries = 0;
  for (size_t index = 0; index < lists.size(); ++index) entries += lists[index].size() - cursors[index];
  if (entries == 0) return;
  const RowLayout layout = layout_;
  const MergedReads reads = MergeReads(lists, cursors, layout, run, Limits());
  const uint64_t bytes_per_read = entries * std::max<uint64_t>(layout.row_bytes, 64) / reads.ranges.size();
  const Workers& workers = Stage::workers();
  const size_t parts = std::min<size_t>(workers.ThreadsFor(bytes_per_read), lists.size());
  ring_.Read(file_, reads.ranges, [&](size_t read, const char* bytes) {
    const uint64_t start = reads.ranges[read].offset, last = reads.last_rows[read];
    const auto visit_part = [&](size_t part) {
      // Lists of one kind lie together, so taking turns gives each part its share of the long ones.
      for (size_t index = part; index < lists.size(); index += parts) {
        const RowList& list = lists[index];
        size_t i = cursors[index];
        for (; i < list.size() && list.row(i) <= last; ++i) {
          visit(index, i, bytes + (layout.Offset(list.row(i)) - start));
        }
        cursors[index] = i;
      }
    };
    parts == 1 ? visit_part(0) : workers.Run(parts, visit_part);
  });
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
