// Puts a stream of rows into a new order. Rows that fit in one bucket go straight to their places. Otherwise they are
// dealt to buckets on disk, past the page cache, and each bucket is ordered as it is read. For one thread at a time.
#pragma once
#include <span>

#include "core/pipeline/spill_store.h"

namespace tfcurva {

class RowShuffle {
 public:
  struct Sizes {
    uint64_t rows, row_bytes, bucket_rows;
    uint64_t buffer_bytes;  // For all buckets together.
  };
  RowShuffle(Sizes sizes, const std::string& scratch_directory, Ring& ring, Stats& stats);

  // Row `i` of these goes to `destinations[i]`. Over all calls, each destination comes once.
  void Add(const char* rows, std::span<const uint32_t> destinations);
  uint64_t num_buckets() const { return num_buckets_; }
  uint64_t RowsIn(uint64_t bucket) const;
  // The bucket's rows in their new order, once all are added.
  std::shared_ptr<char> Ordered(uint64_t bucket, const BufferPool& pool);

 private:
  const Sizes sizes_;
  const uint64_t num_buckets_;
  std::shared_ptr<char> only_bucket_;
  std::optional<SpillStore> store_;
  std::vector<Spill> spills_;
  std::vector<uint64_t> rows_to_come_;  // By bucket.
  std::optional<SpillWriter> writer_;
};

}  // namespace tfcurva
