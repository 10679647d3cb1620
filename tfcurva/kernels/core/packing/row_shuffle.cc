#include "core/packing/row_shuffle.h"

#include <algorithm>

#include "core/base/dtype.h"
#include "core/base/error.h"

namespace tfcurva {
namespace {

using PlaceInBucket = uint32_t;  // It goes before each row on disk.
constexpr uint64_t kLargestLane = 512 * kKiB;

}  // namespace

RowShuffle::RowShuffle(Sizes sizes, const std::string& scratch_directory, Ring& ring, Stats& stats)
    : sizes_(sizes), num_buckets_(RoundUp(sizes.rows, sizes.bucket_rows) / sizes.bucket_rows) {
  for (uint64_t bucket = 0; bucket < num_buckets_; ++bucket) rows_to_come_.push_back(RowsIn(bucket));
  if (num_buckets_ <= 1) {
    only_bucket_ = BufferPool().Allocate(sizes.rows * sizes.row_bytes);
    return;
  }
  store_.emplace(ring, stats, File::CreateScratch(scratch_directory));
  const uint64_t lane_bytes = std::clamp(sizes.buffer_bytes / num_buckets_, kPageBytes, kLargestLane);
  writer_.emplace(*store_, num_buckets_, RoundDown(lane_bytes, kPageBytes));
  for (uint64_t bucket = 0; bucket < num_buckets_; ++bucket) {
    spills_.push_back(store_->Allocate(RowsIn(bucket) * (sizeof(PlaceInBucket) + sizes.row_bytes)));
    writer_->Begin(bucket, spills_.back());
  }
}

uint64_t RowShuffle::RowsIn(uint64_t bucket) const {
  return std::min(sizes_.bucket_rows, sizes_.rows - bucket * sizes_.bucket_rows);
}

void RowShuffle::Add(const char* rows, std::span<const uint32_t> destinations) {
  for (const uint32_t destination : destinations) {
    const uint64_t bucket = destination / sizes_.bucket_rows;
    const PlaceInBucket place = destination % sizes_.bucket_rows;
    if (destination >= sizes_.rows || rows_to_come_[bucket] == 0) {
      Fail(Fault::kStore, "A store's row numbers are corrupt. Run `tfcurva verify` on it, and import it again.");
    }
    --rows_to_come_[bucket];
    if (only_bucket_) {
      std::memcpy(only_bucket_.get() + place * sizes_.row_bytes, rows, sizes_.row_bytes);
    } else {
      writer_->Append(bucket, &place, sizeof place);
      writer_->Append(bucket, rows, sizes_.row_bytes);
    }
    rows += sizes_.row_bytes;
  }
}

std::shared_ptr<char> RowShuffle::Ordered(uint64_t bucket, const BufferPool& pool) {
  if (bucket >= num_buckets_ || rows_to_come_[bucket] > 0) Fail(Fault::kArgument, "That bucket is not full.");
  if (only_bucket_) return only_bucket_;
  if (writer_) writer_->Finish();
  writer_.reset();
  const std::shared_ptr<char> ordered = pool.Allocate(RowsIn(bucket) * sizes_.row_bytes);
  const uint64_t record_bytes = sizeof(PlaceInBucket) + sizes_.row_bytes;
  store_->Read(spills_[bucket], record_bytes, pool, [&](const char* records, uint64_t bytes) {
    for (const char* record = records; record < records + bytes; record += record_bytes) {
      const uint64_t place = Load<PlaceInBucket>(record);
      if (place >= RowsIn(bucket)) Fail(Fault::kIo, "A scratch file did not give back what was written to it.");
      std::memcpy(ordered.get() + place * sizes_.row_bytes, record + sizeof(PlaceInBucket), sizes_.row_bytes);
    }
  });
  return ordered;
}

}  // namespace tfcurva
