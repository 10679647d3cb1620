// How a kernel spreads over threads and over vector units. Neither may change a result: a task owns whole
// outputs, and each output adds up its inputs in their order.
#pragma once
#include <algorithm>
#include <cstdint>
#include <functional>

#include "core/base/vectors.h"

namespace tfcurva {

class Workers {
 public:
  // `schedule` runs a function on one of a pool's `threads`.
  Workers(int threads, std::function<void(std::function<void()>)> schedule)
      : threads_(std::max(threads, 1)), schedule_(std::move(schedule)) {}

  int64_t threads() const { return threads_; }
  // How many threads a pass over this many bytes repays.
  int64_t ThreadsFor(int64_t bytes) const { return std::clamp<int64_t>(bytes / kBytesPerThread, 1, threads_); }
  // Several tasks for each of those, since some threads may be busy elsewhere.
  int64_t TasksFor(int64_t bytes) const { return ThreadsFor(bytes) == 1 ? 1 : 8 * ThreadsFor(bytes); }

  // Calls `task(i)` for each i below `count`, on the caller and on the pool. Rethrows the lowest task's exception.
  void Run(int64_t count, const std::function<void(int64_t)>& task) const;

  // Calls `task(begin, end)` on even parts of [0, size).
  void Split(int64_t size, int64_t bytes, const std::function<void(int64_t, int64_t)>& task) const {
    const int64_t parts = std::min(TasksFor(bytes), size);
    Run(parts, [&](int64_t part) { task(size * part / parts, size * (part + 1) / parts); });
  }

 private:
  static constexpr int64_t kBytesPerThread = 256 << 10;

  int64_t threads_;
  std::function<void(std::function<void()>)> schedule_;
};

}  // namespace tfcurva
