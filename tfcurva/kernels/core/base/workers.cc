#include "core/base/workers.h"

#include <atomic>
#include <exception>
#include <latch>
#include <memory>
#include <vector>

namespace tfcurva {

void Workers::Run(int64_t count, const std::function<void(int64_t)>& task) const {
  if (count <= 1 || threads_ == 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  // The caller waits for tasks and not for helpers. One that starts late finds nothing left, and touches only this.
  struct Progress {
    explicit Progress(int64_t count) : unfinished(count) {}
    std::atomic<int64_t> next = 0;
    std::latch unfinished;
  };
  std::vector<std::exception_ptr> errors(count);
  const auto progress = std::make_shared<Progress>(count);
  const auto work = [progress, count, &task, &errors] {
    for (int64_t i; (i = progress->next++) < count; progress->unfinished.count_down()) {
      try {
        task(i);
      } catch (...) {
        errors[i] = std::current_exception();
      }
    }
  };
  for (int64_t helper = 1; helper < std::min(count, threads_); ++helper) schedule_(work);
  work();
  progress->unfinished.wait();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace tfcurva
