#include "core/pipeline/batch_stream.h"

#include <chrono>
#include <utility>

#include "core/base/cancellation.h"
#include "core/base/error.h"

namespace tfcurva {
namespace {

constexpr size_t kLiveWindows = 2;     // One trains while the next loads.
constexpr size_t kArraysPerBatch = 4;  // About as many are large enough to be pooled.
constexpr std::chrono::milliseconds kCancellationPoll(50);

}  // namespace

bool BatchStream::HasRoom() const {
  return schedule_.window_batches > 0 ? windows_ < kLiveWindows : jobs_.size() < schedule_.depth;
}

void BatchStream::Push(Seeds seeds) {
  const Schedule schedule = planner_->ScheduleFor(seeds);
  if (schedule.num_seeds != schedule_.num_seeds) {
    CloseWindow();
    schedule_ = schedule;
    reservation_.reset();
    reservation_ = planner_->maker().graph().cache().Reserve(schedule.queue_bytes);
    pool_ = BufferPool(kArraysPerBatch * (schedule.depth + 1));
  }
  jobs_.push_back({std::move(seeds), nullptr, unwindowed_, {}});
  if (schedule_.window_batches > 0 && ++unwindowed_ == schedule_.window_batches) CloseWindow();
  Advance();
}

void BatchStream::Close() {
  CloseWindow();
  ended_ = true;
  Advance();
}

void BatchStream::CloseWindow() {
  if (unwindowed_ == 0) return;
  const auto first = jobs_.end() - unwindowed_;
  std::vector<Seeds> batches;
  for (auto job = first; job != jobs_.end(); ++job) batches.push_back(job->seeds);
  if (first_window_.empty()) first_window_ = batches;
  const std::shared_ptr<const Window> window = planner_->WindowOf(std::move(batches));
  for (auto job = first; job != jobs_.end(); ++job) job->window = window;
  unwindowed_ = 0;
  ++windows_;
}

void BatchStream::Advance() {
  for (size_t i = 0; i < std::min<size_t>(jobs_.size() - unwindowed_, schedule_.depth); ++i) {
    Job& job = jobs_[i];
    if (job.batch.valid()) continue;
    // A job outlives its task's run: it is popped after that, or destroyed after the workers.
    Task task([this, &job, pool = pool_](std::stop_token stop) {
      return job.window ? job.window->Make(job.index, pool, stop) : planner_->maker().Make(job.seeds, pool);
    });
    if (workers_.size() < std::min<size_t>(schedule_.depth, std::max(std::thread::hardware_concurrency(), 2u))) {
      workers_.emplace_back([this](std::stop_token stop) { Work(stop); });
    }
    job.batch = task.get_future();
    std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(task));
    pushed_.notify_one();
  }
  if (ended_ && windows_ < kLiveWindows && !first_window_.empty())
    planner_->ReadAhead(std::exchange(first_window_, {}));
  if (ended_ &&
      jobs_.empty()) {  // A finished iterator may live on while another, such as validation's, needs the room.
    reservation_.reset();
    pool_ = BufferPool();
  }
}

Batch BatchStream::Pop(const std::function<bool()>& is_cancelled) {
  if (jobs_.size() == unwindowed_) CloseWindow();  // The source failed, so no more seeds come to fill it.
  Advance();
  const auto start = std::chrono::steady_clock::now();
  while (jobs_.front().batch.wait_for(kCancellationPoll) != std::future_status::ready) {
    if (is_cancelled()) Fail(Fault::kCancelled, "The iterator was cancelled.");
  }
  planner_->maker().graph().stats().wait_nanoseconds +=
      (std::chrono::steady_clock::now() - start) / std::chrono::nanoseconds(1);
  std::future<Batch> batch = std::move(jobs_.front().batch);
  if (const Job& job = jobs_.front(); job.window && job.index + 1 == job.window->batches().size()) --windows_;
  jobs_.pop_front();
  Advance();
  return batch.get();
}

std::vector<Seeds> BatchStream::Pending() const {
  std::vector<Seeds> seeds;
  for (const Job& job : jobs_) seeds.push_back(job.seeds);
  return seeds;
}

void BatchStream::Work(std::stop_token stop) {
  const CancellationScope scope(stop);
  std::unique_lock lock(mutex_);
  while (pushed_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    Task task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task(stop);
    task = {};
    lock.lock();
  }
}

}  // namespace tfcurva
