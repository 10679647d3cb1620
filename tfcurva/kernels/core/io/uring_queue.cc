// io_uring through its raw system calls, so that building needs no liburing.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <thread>

#include "core/base/error.h"
#include "core/io/io_queue.h"
#include "core/io/uring_abi.h"

namespace tfcurva {
namespace {

// The device idles while a long list is being submitted, so transfers start in groups of this size.
constexpr unsigned kSubmitGroup = 32;

class UringQueue : public IoQueue {
 public:
  ~UringQueue() override {
    if (rings_ != MAP_FAILED) munmap(rings_, rings_bytes_);
    if (entries_ != MAP_FAILED) munmap(entries_, params_.num_submissions * sizeof(uring::Submission));
    if (ring_ >= 0) close(ring_);
  }

  // Apart from the constructor, so that the destructor cleans up after a failure half way.
  void Open(unsigned depth) {
    for (const unsigned flags : {uring::kSetupCooperativeTaskRun, 0u}) {
      params_ = {};
      params_.flags = flags;
      ring_ = syscall(uring::kSetupCall, depth, &params_);
      if (ring_ >= 0 || errno != EINVAL) break;
    }
    if (ring_ < 0) FailIo("set up", "io_uring", errno);
    if (!(params_.features & uring::kFeatureCurrentPosition)) FailIo("set up", "io_uring", ENOSYS);
    rings_bytes_ = std::max(params_.submission_ring.order + params_.num_submissions * sizeof(unsigned),
                            params_.result_ring.results + params_.num_results * sizeof(uring::Result));
    rings_ = Map(rings_bytes_, uring::kRingsRegion);
    entries_ = Map(params_.num_submissions * sizeof(uring::Submission), uring::kSubmissionsRegion);
    for (unsigned i = 0; i < params_.num_submissions; ++i) At<unsigned>(params_.submission_ring.order)[i] = i;
  }

  void Submit(const Transfer& transfer) override {
    const unsigned tail = Shared(params_.submission_ring.tail).load(std::memory_order_relaxed);
    uring::Submission& entry = static_cast<uring::Submission*>(entries_)[tail & (params_.num_submissions - 1)];
    entry = {};
    entry.operation = transfer.is_write ? uring::kWrite : uring::kRead;
    entry.descriptor = transfer.descriptor;
    entry.offset = transfer.offset;
    entry.address = reinterpret_cast<uint64_t>(transfer.buffer);
    entry.bytes = transfer.bytes;
    entry.tag = transfer.tag;
    Shared(params_.submission_ring.tail).store(tail + 1, std::memory_order_release);
    // A writer may not collect for a long time, so its transfers start at once.
    if (++unstarted_ >= kSubmitGroup || transfer.is_write) Enter(0);
  }

  void Collect(std::vector<Completion>& completions) override {
    unsigned head = Shared(params_.result_ring.head).load(std::memory_order_relaxed);
    const auto tail = [&] { return Shared(params_.result_ring.tail).load(std::memory_order_acquire); };
    while (unstarted_ > 0 || head == tail()) {
      Enter(head == tail() ? 1 : 0);
      if (head != tail()) break;
    }
    for (const unsigned end = tail(); head != end; ++head) {
      const uring::Result& done = At<uring::Result>(params_.result_ring.results)[head & (params_.num_results - 1)];
      completions.push_back({done.tag, done.value});
    }
    Shared(params_.result_ring.head).store(head, std::memory_order_release);
  }

 private:
  void* Map(size_t bytes, off_t region) const {
    void* mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, ring_, region);
    if (mapping == MAP_FAILED) FailIo("map", "io_uring", errno);
    return mapping;
  }

  template <class T>
  T* At(unsigned offset) const {
    return reinterpret_cast<T*>(static_cast<char*>(rings_) + offset);
  }

  std::atomic_ref<unsigned> Shared(unsigned offset) const { return std::atomic_ref(*At<unsigned>(offset)); }

  void Enter(unsigned wait_for) {
    const long started = syscall(uring::kEnterCall, ring_, unstarted_, wait_for, uring::kEnterGetEvents, nullptr, 0);
    if (started >= 0) {
      unstarted_ -= started;
    } else if (errno == EAGAIN || errno == EBUSY) {
      std::this_thread::yield();
    } else if (errno != EINTR) {
      FailIo("enter", "io_uring", errno);
    }
  }

  int ring_ = -1;
  uring::Parameters params_{};
  void* rings_ = MAP_FAILED;
  size_t rings_bytes_ = 0;
  void* entries_ = MAP_FAILED;
  unsigned unstarted_ = 0;  // In the ring, but not yet handed to the kernel.
};

}  // namespace

std::unique_ptr<IoQueue> MakeUringQueue(unsigned depth) {
  auto queue = std::make_unique<UringQueue>();
  queue->Open(depth);
  return queue;
}

}  // namespace tfcurva
