// Divides one graph's `memory` between pinned rows and the pipelines that work on it. Thread safe.
#pragma once
#include <memory>
#include <mutex>
#include <vector>

#include "core/graph/column.h"

namespace tfcurva {

// What a column's bytes earn in memory, best first.
enum class Heat {
  kEveryVertex,  // Small, and read for every vertex of a batch: ids, row numbers.
  kTopology,
  kFeature,
  kSeedsOnly,  // Labels, splits, and what only single calls read.
};

class Cache {
 public:
  explicit Cache(uint64_t budget_bytes) : budget_bytes_(budget_bytes) {}

  void Add(Column& column, Heat heat);
  // Sets every column's pins. Call it once all are added.
  void Divide();

  // Takes `bytes` away from pinned rows for as long as the result is held. Rows are not pinned again
  // afterwards, or every epoch would reload them.
  std::shared_ptr<void> Reserve(uint64_t bytes, bool for_sweeps = false);

  uint64_t budget_bytes() const { return budget_bytes_; }
  // What it would take to pin every column.
  uint64_t wanted_bytes() const { return wanted_bytes_; }
  uint64_t PinnedBytes() const;

 private:
  struct Entry {
    Column* column;
    Heat heat;
  };

  const uint64_t budget_bytes_;
  uint64_t wanted_bytes_ = 0;
  std::vector<Entry> entries_;
  std::mutex mutex_;
  uint64_t reserved_bytes_ = 0, most_reserved_bytes_ = 0;
  bool swept_ = false;
};

}  // namespace tfcurva
