#include "core/graph/cache.h"

#include <utility>

namespace tfcurva {

void Cache::Add(Column& column, Heat heat) {
  entries_.push_back({&column, heat});
  wanted_bytes_ += column.bytes();
}

void Cache::Divide() {
  uint64_t left = budget_bytes_ - std::min(budget_bytes_, most_reserved_bytes_), wanted = wanted_bytes_;
  std::vector<Entry> entries = entries_;
  std::ranges::stable_sort(entries, {},
                           [](const Entry& entry) { return std::pair(entry.heat, entry.column->bytes()); });

  // Part of an index saves next to nothing, but the first rows of a packed feature are its hottest.
  // So a column is pinned whole if that leaves most of the room, and features share what remains. A sweep
  // reads an index once a window anyway, so then hot rows come first.
  std::vector<Column*> shared;
  uint64_t shared_bytes = 0;
  for (const auto& [column, heat] : entries) {
    if (wanted <= left || column->bytes() <= left / (heat == Heat::kSeedsOnly ? 64 : swept_ ? 16 : 3)) {
      column->Pin(column->bytes());
      left -= column->bytes();
      wanted -= column->bytes();
    } else if (heat == Heat::kFeature) {
      shared.push_back(column);
      shared_bytes += column->bytes();
    } else {
      column->Pin(0);
    }
  }
  for (Column* column : shared) column->Pin(static_cast<unsigned __int128>(left) * column->bytes() / shared_bytes);
}

std::shared_ptr<void> Cache::Reserve(uint64_t bytes, bool for_sweeps) {
  std::lock_guard lock(mutex_);
  reserved_bytes_ += bytes;
  swept_ |= for_sweeps;
  if (reserved_bytes_ > most_reserved_bytes_) {
    most_reserved_bytes_ = reserved_bytes_;
    Divide();
  }
  return {this, [bytes](Cache* cache) {
            std::lock_guard lock(cache->mutex_);
            cache->reserved_bytes_ -= bytes;
          }};
}

uint64_t Cache::PinnedBytes() const {
  uint64_t bytes = 0;
  for (const Entry& entry : entries_) bytes += entry.column->layout().Bytes(entry.column->pinned_rows());
  return bytes;
}

}  // namespace tfcurva
