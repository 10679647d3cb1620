// Blocking calls on a pool of threads, for where io_uring is refused (Docker's default seccomp profile).
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "core/io/io_queue.h"

namespace tfcurva {
namespace {

// Past this, switching threads costs more than a deeper device queue gains.
constexpr unsigned kMaxThreads = 32;

class PreadQueue : public IoQueue {
 public:
  explicit PreadQueue(unsigned depth) {
    for (unsigned i = 0; i < std::min(depth, kMaxThreads); ++i) {
      threads_.emplace_back([this](std::stop_token stop) { Serve(stop); });
    }
  }

  void Submit(const Transfer& transfer) override {
    {
      std::lock_guard lock(mutex_);
      waiting_.push_back(transfer);
    }
    submitted_.notify_one();
  }

  void Collect(std::vector<Completion>& completions) override {
    std::unique_lock lock(mutex_);
    completed_.wait(lock, [&] { return !done_.empty(); });
    completions.insert(completions.end(), done_.begin(), done_.end());
    done_.clear();
  }

 private:
  void Serve(std::stop_token stop) {
    std::unique_lock lock(mutex_);
    while (submitted_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
      const Transfer transfer = waiting_.front();
      waiting_.pop_front();
      lock.unlock();
      const auto [descriptor, offset, buffer, bytes, tag, is_write] = transfer;
      const ssize_t moved =
          is_write ? pwrite(descriptor, buffer, bytes, offset) : pread(descriptor, buffer, bytes, offset);
      const Completion completion{tag, moved < 0 ? -errno : moved};
      lock.lock();
      done_.push_back(completion);
      completed_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any submitted_;
  std::condition_variable completed_;
  std::deque<Transfer> waiting_;
  std::vector<Completion> done_;
  std::vector<std::jthread> threads_;  // Last, so that they stop before the rest goes.
};

}  // namespace

std::unique_ptr<IoQueue> MakePreadQueue(unsigned depth) { return std::make_unique<PreadQueue>(depth); }

}  // namespace tfcurva
