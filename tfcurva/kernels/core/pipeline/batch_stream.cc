#include "core/pipeline/batch_stream.h"

#include <chrono>

namespace tfcurva {

BatchStream::BatchStream(std::shared_ptr<const BatchMaker> maker, size_t prefetch)
    : maker_(std::move(maker)),
      max_depth_(prefetch > 0 ? prefetch : std::clamp<size_t>(std::thread::hardware_concurrency() / 2, 2, 8)) {}

void BatchStream::FitToBudget(uint64_t num_seeds) {
  most_seeds_ = num_seeds;
  Cache& cache = maker_->graph().cache();
  const uint64_t batch_bytes = maker_->MaxBatchBytes(num_seeds);
  // Besides the queue, one batch is in the consumer's hands. Half the budget is left for pinned rows.
  depth_ = std::clamp<uint64_t>(cache.budget_bytes() / 2 / batch_bytes, 2, max_depth_ + 1) - 1;
  reservation_.reset();
  reservation_ = cache.Reserve((depth_ + 1) * batch_bytes);
  pool_ = BufferPool(4 * (depth_ + 1));
}

void BatchStream::Push(Seeds seeds) {
  if (seeds.ids.size() > most_seeds_) FitToBudget(seeds.ids.size());
  const auto shared = std::make_shared<const Seeds>(std::move(seeds));
  std::packaged_task<Batch()> task([this, shared, pool = pool_] { return maker_->Make(*shared, pool); });
  if (workers_.size() < std::min<size_t>(depth_, std::max(std::thread::hardware_concurrency(), 2u))) {
    workers_.emplace_back([this](std::stop_token stop) { Work(stop); });
  }
  pending_.push_back({shared, task.get_future()});
  std::lock_guard lock(mutex_);
  waiting_.push_back(std::move(task));
  pushed_.notify_one();
}

Batch BatchStream::Pop() {
  Job job = std::move(pending_.front());
  pending_.pop_front();
  const auto start = std::chrono::steady_clock::now();
  job.batch.wait();
  maker_->graph().stats().wait_nanoseconds += (std::chrono::steady_clock::now() - start) / std::chrono::nanoseconds(1);
  return job.batch.get();
}

std::vector<Seeds> BatchStream::Pending() const {
  std::vector<Seeds> seeds;
  for (const Job& job : pending_) seeds.push_back(*job.seeds);
  return seeds;
}

void BatchStream::Work(std::stop_token stop) {
  std::unique_lock lock(mutex_);
  while (pushed_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    std::packaged_task<Batch()> task = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    task();
    task = {};
    lock.lock();
  }
}

}  // namespace tfcurva
