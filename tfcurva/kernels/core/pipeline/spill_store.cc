#include "core/pipeline/spill_store.h"

#include <algorithm>

namespace tfcurva {

Spill SpillStore::Allocate(uint64_t bytes) {
  if (scratch_ == nullptr) return {bytes, 0, BufferPool().Allocate(bytes)};
  const Spill spill{bytes, used_bytes_, nullptr};
  used_bytes_ += RoundUp(bytes, kPageBytes);
  scratch_->Grow(used_bytes_);
  return spill;
}

// The ring is free for others while a piece is consumed, so batches are assembled side by side.
void SpillStore::Read(const Spill& spill, uint64_t unit, const BufferPool& pool,
                      const std::function<void(const char*, uint64_t)>& consume) const {
  constexpr uint64_t kReadsPerPiece = 4;
  if (spill.memory) return consume(spill.memory.get(), spill.bytes);
  const uint64_t step = std::max(RoundDown(kReadsPerPiece * ring_.max_read_bytes(), unit), unit);
  const std::shared_ptr<char> piece = pool.AllocatePages(std::min(step, spill.bytes) + kPageBytes);
  for (uint64_t at = 0; at < spill.bytes; at += step) {
    const uint64_t skipped = at % kPageBytes, count = std::min(step, spill.bytes - at);
    ring_.ReadInto(*scratch_, {spill.offset + at - skipped, skipped + count}, piece.get());
    consume(piece.get() + skipped, count);
  }
}

std::shared_ptr<char> SpillStore::ReadWhole(const Spill& spill, const BufferPool& pool) const {
  if (spill.memory) return spill.memory;
  const std::shared_ptr<char> bytes = pool.AllocatePages(spill.bytes);
  ring_.ReadInto(*scratch_, {spill.offset, spill.bytes}, bytes.get());
  return bytes;
}

SpillWriter::SpillWriter(const SpillStore& store, size_t num_lanes, uint64_t chunk_bytes)
    : chunk_bytes_(chunk_bytes), lanes_(num_lanes) {
  if (store.scratch_) {
    queue_.emplace(*store.scratch_, store.ring_.Reader(), chunk_bytes, num_lanes, store.stats_);
  }
}

void SpillWriter::Begin(size_t index, const Spill& spill) {
  Lane& lane = lanes_[index];
  if (queue_) {
    WriteChunk(lane);
    lane.offset = spill.offset;
  } else {
    lane = {spill.memory.get(), spill.memory.get(), spill.memory.get() + spill.bytes};
  }
}

void SpillWriter::AppendAcrossChunks(Lane& lane, const char* data, uint64_t bytes) {
  while (bytes > 0) {
    if (lane.start == nullptr) {
      std::lock_guard lock(queue_mutex_);
      lane.start = lane.next = queue_->Borrow();
      lane.end = lane.start + chunk_bytes_;
    }
    const uint64_t part = std::min<uint64_t>(bytes, lane.end - lane.next);
    lane.next = std::copy_n(data, part, lane.next);
    data += part;
    bytes -= part;
    if (queue_ && lane.next == lane.end) WriteChunk(lane);
  }
}

void SpillWriter::WriteChunk(Lane& lane) {
  if (lane.start == nullptr) return;
  std::lock_guard lock(queue_mutex_);
  queue_->Write(lane.start, lane.offset, lane.next - lane.start);
  lane = {.offset = lane.offset + (lane.next - lane.start)};
}

void SpillWriter::Finish() {
  if (!queue_) return;
  for (Lane& lane : lanes_) WriteChunk(lane);
  queue_->Flush();
}

}  // namespace tfcurva
