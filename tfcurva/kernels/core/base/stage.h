// A stage of a pipeline's work on one thread. It counts the processor time that the stage takes, and lends it helper
// threads, without passing either through every call on the way.
#pragma once
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "core/base/workers.h"

namespace tfcurva {

// The cores that this process may run on.
unsigned NumCores();

class Stage {
 public:
  // `threads` counts the caller's.
  explicit Stage(std::atomic<uint64_t>& cpu_nanoseconds, unsigned threads = 1);
  Stage(const Stage&) = delete;
  ~Stage();

  // Those of this thread's stage. Outside one, and on a helper, that is the caller alone.
  static const Workers& workers();

 private:
  void Help(std::stop_token stop);

  std::atomic<uint64_t>& cpu_nanoseconds_;
  const Stage* const outer_;
  const uint64_t start_;
  const Workers workers_;
  std::mutex mutex_;
  std::condition_variable_any pushed_;
  std::deque<std::function<void()>> waiting_;
  std::vector<std::jthread> helpers_;  // Last, so that they stop before the rest goes.
};

}  // namespace tfcurva
