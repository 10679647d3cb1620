// Writes chunks of one file in the background, from a fixed set of buffers that it lends out. For one thread.
#pragma once
#include <exception>

#include "core/io/ring.h"

namespace tfcurva {

class WriteQueue {
 public:
  static constexpr unsigned kDepth = 16;

  // Has `lent` buffers to lend at once, besides those in flight. `chunk_bytes` is a multiple of a page.
  WriteQueue(const File& file, const std::string& reader, uint64_t chunk_bytes, size_t lent, Stats& stats);
  ~WriteQueue();

  // Waits for a write to end if no buffer is free.
  char* Borrow();
  // Takes the buffer back, and writes its first `bytes`, rounded up to a page, at a page-aligned `offset`.
  void Write(char* buffer, uint64_t offset, uint64_t bytes);
  // Waits for every write, and throws if one failed.
  void Flush();

 private:
  void Submit(const Transfer& transfer);
  void Collect();
  void CollectOrThrow();
  void RethrowFailure() const;

  const File& file_;
  const uint64_t chunk_bytes_;
  Stats& stats_;
  Pages buffers_;
  std::vector<char*> free_;
  std::vector<Transfer> transfers_;  // What remains of each buffer's write.
  unsigned in_flight_ = 0;
  std::unique_ptr<IoQueue> queue_;
  std::exception_ptr failure_;  // A failed write's buffer never comes back, so no later call may wait for one.
};

}  // namespace tfcurva
