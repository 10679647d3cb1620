// io_uring through its raw system calls, so that building needs no liburing.
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <thread>

#include "core/base/error.h"
#include "core/io/io_queue.h"

namespace tfcurva {
namespace {

// IORING_SETUP_COOP_TASKRUN, which older headers lack: completions do not interrupt the submitter.
constexpr unsigned kCooperativeTaskRun = 1u << 8;
// The device idles while a long list is being submitted, so transfers start in groups of this size.
constexpr unsigned kSubmitGroup = 32;

class UringQueue : public IoQueue {
 public:
  ~UringQueue() override {
    if (rings_ != MAP_FAILED) munmap(rings_, rings_bytes_);
    if (entries_ != MAP_FAILED) munmap(entries_, params_.sq_entries * sizeof(io_uring_sqe));
    if (ring_ >= 0) close(ring_);
  }

  // Apart from the constructor, so that the destructor cleans up after a failure half way.
  void Open(unsigned depth) {
    for (const unsigned flags : {kCooperativeTaskRun, 0u}) {
      params_ = {};
      params_.flags = flags;
      ring_ = syscall(__NR_io_uring_setup, depth, &params_);
      if (ring_ >= 0 || errno != EINVAL) break;
    }
    if (ring_ < 0) FailIo("set up", "io_uring", errno);
    // This feature came in Linux 5.6, together with the plain read and write operations.
    if (!(params_.features & IORING_FEAT_RW_CUR_POS)) FailIo("set up", "io_uring", ENOSYS);
    rings_bytes_ = std::max(params_.sq_off.array + params_.sq_entries * sizeof(unsigned),
                            params_.cq_off.cqes + params_.cq_entries * sizeof(io_uring_cqe));
    rings_ = Map(rings_bytes_, IORING_OFF_SQ_RING);
    entries_ = Map(params_.sq_entries * sizeof(io_uring_sqe), IORING_OFF_SQES);
    for (unsigned i = 0; i < params_.sq_entries; ++i) At<unsigned>(params_.sq_off.array)[i] = i;
  }

  void Submit(const Transfer& transfer) override {
    const unsigned tail = Shared(params_.sq_off.tail).load(std::memory_order_relaxed);
    io_uring_sqe& entry = static_cast<io_uring_sqe*>(entries_)[tail & (params_.sq_entries - 1)];
    entry = {};
    entry.opcode = transfer.is_write ? IORING_OP_WRITE : IORING_OP_READ;
    entry.fd = transfer.descriptor;
    entry.off = transfer.offset;
    entry.addr = reinterpret_cast<uint64_t>(transfer.buffer);
    entry.len = transfer.bytes;
    entry.user_data = transfer.tag;
    Shared(params_.sq_off.tail).store(tail + 1, std::memory_order_release);
    // A writer may not collect for a long time, so its transfers start at once.
    if (++unstarted_ >= kSubmitGroup || transfer.is_write) Enter(0);
  }

  void Collect(std::vector<Completion>& completions) override {
    unsigned head = Shared(params_.cq_off.head).load(std::memory_order_relaxed);
    const auto tail = [&] { return Shared(params_.cq_off.tail).load(std::memory_order_acquire); };
    while (unstarted_ > 0 || head == tail()) {
      Enter(head == tail() ? 1 : 0);
      if (head != tail()) break;
    }
    for (const unsigned end = tail(); head != end; ++head) {
      const io_uring_cqe& done = At<io_uring_cqe>(params_.cq_off.cqes)[head & (params_.cq_entries - 1)];
      completions.push_back({done.user_data, done.res});
    }
    Shared(params_.cq_off.head).store(head, std::memory_order_release);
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
    const long started = syscall(__NR_io_uring_enter, ring_, unstarted_, wait_for, IORING_ENTER_GETEVENTS, nullptr, 0);
    if (started >= 0) {
      unstarted_ -= started;
    } else if (errno == EAGAIN || errno == EBUSY) {
      std::this_thread::yield();
    } else if (errno != EINTR) {
      FailIo("enter", "io_uring", errno);
    }
  }

  int ring_ = -1;
  io_uring_params params_{};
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
