#include "core/io/write_queue.h"

#include <cerrno>

#include "core/base/error.h"

namespace tfcurva {
namespace {

// The kernel may grant the rings that read and refuse this one, as when it reaches the limit on locked memory.
std::unique_ptr<IoQueue> MakeWritingQueue(const std::string& reader) {
  constexpr unsigned kWritingThreads = WriteQueue::kDepth / 4;
  if (reader == "io_uring") {
    try {
      return MakeUringQueue(WriteQueue::kDepth);
    } catch (const Error& refusal) {
      NoticeOnce("io_uring", Concat(refusal.what(), " Writing with pwrite threads instead. Results are the same."));
    }
  }
  return MakePreadQueue(kWritingThreads);
}

}  // namespace

WriteQueue::WriteQueue(const File& file, const std::string& reader, uint64_t chunk_bytes, size_t lent, Stats& stats)
    : file_(file),
      chunk_bytes_(chunk_bytes),
      stats_(stats),
      buffers_((lent + std::min<size_t>(lent, kDepth)) * chunk_bytes),
      transfers_(buffers_.size() / chunk_bytes),
      queue_(MakeWritingQueue(reader)) {
  for (size_t i = 0; i < transfers_.size(); ++i) free_.push_back(buffers_.data() + i * chunk_bytes);
}

WriteQueue::~WriteQueue() { Drain(*queue_, in_flight_); }

char* WriteQueue::Borrow() {
  RethrowFailure();
  while (free_.empty()) Collect();
  char* buffer = free_.back();
  free_.pop_back();
  return buffer;
}

void WriteQueue::Write(char* buffer, uint64_t offset, uint64_t bytes) {
  RethrowFailure();
  while (in_flight_ == kDepth) Collect();
  const uint64_t number = (buffer - buffers_.data()) / chunk_bytes_;
  Submit({file_.descriptor(), offset, buffer, static_cast<uint32_t>(RoundUp(bytes, kPageBytes)), number, true});
}

void WriteQueue::Flush() {
  RethrowFailure();
  while (in_flight_ > 0) Collect();
}

void WriteQueue::Submit(const Transfer& transfer) {
  ++in_flight_;
  queue_->Submit(transfers_[transfer.tag] = transfer);
}

void WriteQueue::RethrowFailure() const {
  if (failure_) std::rethrow_exception(failure_);
}

void WriteQueue::Collect() {
  try {
    CollectOrThrow();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

void WriteQueue::CollectOrThrow() {
  std::vector<Completion> completions;
  queue_->Collect(completions);
  in_flight_ -= completions.size();
  for (const auto [tag, result] : completions) {
    const bool retry = result == -EINTR || result == -EAGAIN;
    if (result <= 0 && !retry) FailIo("write", file_.path(), result == 0 ? ENOSPC : -result);
    const uint32_t written = retry ? 0 : RoundDown(result, file_.block_bytes());
    stats_.bytes_written += written;
    Transfer rest = transfers_[tag];
    if (written == rest.bytes) {
      free_.push_back(buffers_.data() + tag * chunk_bytes_);
    } else {
      rest.offset += written;
      rest.buffer += written;
      rest.bytes -= written;
      Submit(rest);
    }
  }
}

}  // namespace tfcurva
