// The rows that one batch wants from one column, each with the slot that its value goes to.
// An entry is eight bytes, because a window of batches holds tens of millions of them.
#pragma once
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace tfcurva {

inline constexpr int kSlotBits = 26;
// The most vertices or draws in one batch, and the most rows in one column.
inline constexpr uint64_t kMaxSlots = uint64_t{1} << kSlotBits, kMaxRows = uint64_t{1} << (64 - kSlotBits);

class RowList {
 public:
  RowList() = default;
  explicit RowList(std::span<const uint64_t> entries) : entries_(entries.begin(), entries.end()) {}

  void Reserve(size_t count) { entries_.reserve(count); }
  void Add(uint64_t row, uint32_t slot) { entries_.push_back(row << kSlotBits | slot); }
  // Lets a lookup leave its answer in place, where it can be the row of the next lookup.
  void SetRow(size_t i, uint64_t row) { entries_[i] = row << kSlotBits | slot(i); }

  // For parking a list elsewhere.
  std::span<const uint64_t> entries() const { return entries_; }
  void AddEntry(uint64_t entry) { entries_.push_back(entry); }

  size_t size() const { return entries_.size(); }
  uint64_t row(size_t i) const { return entries_[i] >> kSlotBits; }
  uint32_t slot(size_t i) const { return entries_[i] & (kMaxSlots - 1); }

  // Orders by row. Equal rows keep their order.
  void Sort();
  // These two need a sorted list. The second keeps the first entry of each row, from entry `start` on.
  size_t CountBelow(uint64_t row) const;
  RowList DistinctFrom(size_t start) const;

 private:
  std::vector<uint64_t> entries_;
};

// Throws if one batch would need more than kMaxSlots `things`.
void CheckBatchLimit(uint64_t count, const char* things);

}  // namespace tfcurva
