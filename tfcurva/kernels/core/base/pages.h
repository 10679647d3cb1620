// Large buffers straight from the kernel: aligned for O_DIRECT, costing nothing until touched, and
// returned when released, which malloc does not promise. That is what keeps `memory` true.
#pragma once
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace tfcurva {

inline constexpr uint64_t kKiB = 1 << 10, kMiB = 1 << 20;
// The unit of disk transfers and of their buffers. The kernel's own pages may be larger, as on some Arm machines.
inline constexpr uint64_t kPageBytes = 4 * kKiB;

inline constexpr uint64_t RoundDown(uint64_t x, uint64_t unit) { return x / unit * unit; }
inline constexpr uint64_t RoundUp(uint64_t x, uint64_t unit) { return RoundDown(x + unit - 1, unit); }

// Has malloc give its free pages back, after a job that held much of the heap.
void ReturnFreeHeap();

// Memory and swap together. Pages cost nothing until touched, so the kernel grants more, and kills whoever fills them.
uint64_t MachineBytes();

class Pages {
 public:
  Pages() = default;
  explicit Pages(uint64_t bytes);

  char* data() const { return mapping_.get(); }
  uint64_t size() const { return mapping_ ? mapping_.get_deleter().bytes : 0; }
  // Gives back the kernel's pages that lie wholly past `offset`. They read as zeros afterwards.
  void ReleaseFrom(uint64_t offset);
  // Lets the kernel take the pages if it runs short, until they are next written.
  void Offer();

 private:
  struct Unmap {
    uint64_t bytes;
    void operator()(char* data) const;
  };
  std::unique_ptr<char, Unmap> mapping_;
};

// Hands out buffers and takes them back when their last user lets go, so that a stream of batches
// does not fault in fresh pages for each one. Thread safe; buffers may outlive the pool.
class BufferPool {
 public:
  explicit BufferPool(size_t max_idle = 0);
  // At least `bytes`, uninitialised, aligned to 64.
  std::shared_ptr<char> Allocate(uint64_t bytes) const;
  // The same in whole pages, which O_DIRECT can fill.
  std::shared_ptr<char> AllocatePages(uint64_t bytes) const;

 private:
  struct Idle {
    std::mutex mutex;
    std::vector<Pages> buffers;
    size_t limit;
  };
  std::shared_ptr<Idle> idle_;
};

}  // namespace tfcurva
