#include "core/base/stage.h"

#include <sched.h>
#include <time.h>

namespace tfcurva {
namespace {

thread_local const Stage* current_stage = nullptr;

uint64_t ThreadCpuNanoseconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

}  // namespace

unsigned NumCores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(std::thread::hardware_concurrency(), 1u);
}

Stage::Stage(std::atomic<uint64_t>& cpu_nanoseconds, unsigned threads)
    : cpu_nanoseconds_(cpu_nanoseconds),
      outer_(current_stage),
      start_(ThreadCpuNanoseconds()),
      workers_(threads, [this](std::function<void()> work) {
        std::lock_guard lock(mutex_);
        waiting_.push_back(std::move(work));
        pushed_.notify_one();
      }) {
  while (helpers_.size() + 1 < threads) helpers_.emplace_back([this](std::stop_token stop) { Help(stop); });
  current_stage = this;
}

Stage::~Stage() {
  current_stage = outer_;
  cpu_nanoseconds_ += ThreadCpuNanoseconds() - start_;
}

const Workers& Stage::workers() {
  static const auto* alone = new Workers(1, nullptr);
  return current_stage ? current_stage->workers_ : *alone;
}

void Stage::Help(std::stop_token stop) {
  std::unique_lock lock(mutex_);
  while (pushed_.wait(lock, stop, [&] { return !waiting_.empty(); })) {
    const std::function<void()> work = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    work();
    lock.lock();
  }
  cpu_nanoseconds_ += ThreadCpuNanoseconds();
}

}  // namespace tfcurva
