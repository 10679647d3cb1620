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
constexpr uint64_t kMostBytesOverPlan = 2;  // A batch that is larger than this many planned ones gets a new schedule.

uint64_t BytesOf(const Batch& batch) {
  uint64_t bytes = 0;
  for (const Array& array : batch) bytes += array.Bytes();
  return bytes;
}

}  // namespace

bool BatchStream::HasRoom() const { return backlog_.empty() && HasRoomForJob(); }

bool BatchStream::HasRoomForJob() const {
  return schedule_.window_batches > 0 ? windows_ < kLiveWindows : jobs_.size() < schedule_.depth;
}

void BatchStream::Push(Seeds seeds) {
  backlog_.push_back(std::move(seeds));
  Admit();
}

void BatchStream::Admit() {
  while (!backlog_.empty() && HasRoomForJob()) {
    Seeds seeds = std::move(backlog_.front());
    backlog_.pop_front();
    AddJob(std::move(seeds));
  }
  if (ended_ && backlog_.empty()) CloseWindow();
  Advance();
}

void BatchStream::AddJob(Seeds seeds) {
  const Schedule schedule = planner_->ScheduleFor(seeds);
  if (schedule.serial != schedule_.serial) {
    CloseWindow();
    schedule_ = schedule;
    reservation_.reset();
    reservation_ = planner_->maker().graph().cache().Reserve(schedule.queue_bytes);
    pool_ = BufferPool(kArraysPerBatch * (schedule.depth + 1));
  }
  jobs_.push_back({std::move(seeds), nullptr, unwindowed_, {}});
  if (schedule_.window_batches > 0 && ++unwindowed_ == schedule_.window_batches) CloseWindow();
}

void BatchStream::Close() {
  ended_ = true;
  Admit();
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
    if (workers_.size() < std::min<size_t>(schedule_.depth, std::max(NumCores(), 2u))) {
      workers_.emplace_back([this](std::stop_token stop) { Work(stop); });
    }
    job.batch = task.get_future();
    std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(task));
    pushed_.notify_one();
  }
  if (!ended_ || !backlog_.empty()) return;
  if (windows_ < kLiveWindows && !first_window_.empty()) planner_->ReadAhead(std::exchange(first_window_, {}));
  // A finished iterator may live on while another, such as validation's, needs the room.
  if (jobs_.empty()) {
    reservation_.reset();
    pool_ = BufferPool();
  }
}

Batch BatchStream::Pop(const std::function<bool()>& is_cancelled) {
  while (true) {
    WaitForOldest(is_cancelled);
    Job& job = jobs_.front();
    Batch batch;
    std::exception_ptr error;
    try {
      batch = job.batch.get();
    } catch (const DrawAllowance::Exceeded& exceeded) {
      const Seeds largest = job.window->batches()[exceeded.largest_batch];
      StartAgain();
      planner_->MakeRoomFor(largest);
      continue;
    } catch (...) {
      error = std::current_exception();
    }
    const Seeds seeds = std::move(job.seeds);
    if (job.window && job.index + 1 == job.window->batches().size()) --windows_;
    jobs_.pop_front();
    if (const uint64_t bytes = BytesOf(batch); bytes > kMostBytesOverPlan * schedule_.batch_bytes) {
      schedule_.batch_bytes = bytes;  // Those that are under way must not each ask again.
      planner_->MakeRoomFor(seeds);
    }
    Admit();
    if (error) std::rethrow_exception(error);
    return batch;
  }
}

void BatchStream::WaitForOldest(const std::function<bool()>& is_cancelled) {
  Admit();
  if (jobs_.size() == unwindowed_) CloseWindow();  // The source failed, so no more seeds come to fill it.
  Advance();
  const auto start = std::chrono::steady_clock::now();
  while (jobs_.front().batch.wait_for(kCancellationPoll) != std::future_status::ready) {
    if (is_cancelled()) Fail(Fault::kCancelled, "The iterator was cancelled.");
  }
  planner_->maker().graph().stats().wait_nanoseconds +=
      (std::chrono::steady_clock::now() - start) / std::chrono::nanoseconds(1);
}

void BatchStream::StartAgain() {
  for (const Job& job : jobs_) {
    if (job.batch.valid()) job.batch.wait();
  }
  for (; !jobs_.empty(); jobs_.pop_back()) backlog_.push_front(std::move(jobs_.back().seeds));
  unwindowed_ = windows_ = 0;
  first_window_.clear();
}

std::vector<Seeds> BatchStream::Pending() const {
  std::vector<Seeds> seeds;
  for (const Job& job : jobs_) seeds.push_back(job.seeds);
  seeds.insert(seeds.end(), backlog_.begin(), backlog_.end());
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
