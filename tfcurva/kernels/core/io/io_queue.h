// Asynchronous transfers, by io_uring or by a pool of threads. One thread uses a queue at a time,
// and collects all that it submitted before it lets go.
#pragma once
#include <cstdint>
#include <memory>
#include <vector>

namespace tfcurva {

struct Transfer {
  int descriptor;
  uint64_t offset;
  char* buffer;
  uint32_t bytes;
  uint64_t tag;
  bool is_write = false;
};

struct Completion {
  uint64_t tag;
  int64_t result;  // Bytes moved, or a negated errno.
};

class IoQueue {
 public:
  virtual ~IoQueue() = default;
  // The caller keeps at most the queue's depth of transfers uncollected.
  virtual void Submit(const Transfer& transfer) = 0;
  // Starts what was submitted, waits for at least one transfer, and appends all that have ended.
  virtual void Collect(std::vector<Completion>& completions) = 0;
};

// Waits out the transfers in flight, so that the kernel is done with their buffers. False if the queue has broken.
inline bool Drain(IoQueue& queue, unsigned in_flight) noexcept {
  try {
    std::vector<Completion> completions;
    while (completions.size() < in_flight) queue.Collect(completions);
    return true;
  } catch (...) {
    return false;
  }
}

// Throws an Error of kind kIo where the kernel or a seccomp profile refuses io_uring.
std::unique_ptr<IoQueue> MakeUringQueue(unsigned depth);
std::unique_ptr<IoQueue> MakePreadQueue(unsigned depth);

}  // namespace tfcurva
