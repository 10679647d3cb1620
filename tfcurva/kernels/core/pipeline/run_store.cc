#include "core/pipeline/run_store.h"

namespace tfcurva {

Run RunStore::Allocate(uint64_t bytes) {
  if (scratch_ == nullptr) return {bytes, 0, BufferPool().Allocate(bytes)};
  const Run run{bytes, used_bytes_, nullptr};
  used_bytes_ += RoundUp(bytes, kPageBytes);
  scratch_->Grow(used_bytes_);
  return run;
}

void RunStore::Read(const Run& run, uint64_t unit, const std::function<void(const char*, uint64_t)>& consume) const {
  if (run.memory) return consume(run.memory.get(), run.bytes);
  Ring& ring = graph_.scratch_ring();
  const uint64_t step = std::max(RoundDown(ring.max_read_bytes(), unit), unit);
  std::vector<ByteRange> ranges;
  for (uint64_t at = 0; at < run.bytes; at += step) ranges.push_back({run.offset + at, std::min(step, run.bytes - at)});
  ring.Read(*scratch_, ranges, [&](size_t i, const char* bytes) { consume(bytes, ranges[i].size); });
}

RunWriter::RunWriter(const RunStore& store, size_t num_lanes, uint64_t chunk_bytes)
    : chunk_bytes_(chunk_bytes), lanes_(num_lanes) {
  if (store.scratch_) {
    queue_.emplace(*store.scratch_, store.graph_.scratch_ring().Reader(), chunk_bytes, num_lanes, store.graph_.stats());
  }
}

void RunWriter::Begin(size_t index, const Run& run) {
  Lane& lane = lanes_[index];
  if (queue_) {
    WriteChunk(lane);
    lane.offset = run.offset;
  } else {
    lane = {run.memory.get(), run.memory.get(), run.memory.get() + run.bytes};
  }
}

void RunWriter::AppendAcrossChunks(Lane& lane, const char* data, uint64_t bytes) {
  while (bytes > 0) {
    if (lane.start == nullptr) {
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

void RunWriter::WriteChunk(Lane& lane) {
  if (lane.start == nullptr) return;
  queue_->Write(lane.start, lane.offset, lane.next - lane.start);
  lane = {.offset = lane.offset + (lane.next - lane.start)};
}

void RunWriter::Finish() {
  if (!queue_) return;
  for (Lane& lane : lanes_) WriteChunk(lane);
  queue_->Flush();
}

}  // namespace tfcurva
