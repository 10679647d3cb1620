// Makes batches in the background, ahead of one consumer and within the graph's `memory`.
// The consumer pushes seeds while the stream has room, and pops batches in the same order.
#pragma once
#include <condition_variable>
#include <future>
#include <thread>

#include "core/sampling/batch.h"

namespace tfcurva {

class BatchStream {
 public:
  // `prefetch` is the most batches to make ahead; 0 leaves that to the budget and the cores.
  BatchStream(std::shared_ptr<const BatchMaker> maker, size_t prefetch);

  bool HasRoom() const { return pending_.size() < depth_; }
  void Push(Seeds seeds);
  // Waits for the oldest pending batch, and throws what making it threw.
  Batch Pop();
  // Pushed and not yet popped: with the position of the seeds' source, all that a checkpoint needs.
  std::vector<Seeds> Pending() const;
  bool Empty() const { return pending_.empty(); }

 private:
  struct Job {
    std::shared_ptr<const Seeds> seeds;
    std::future<Batch> batch;
  };
  void FitToBudget(uint64_t num_seeds);
  void Work(std::stop_token stop);

  std::shared_ptr<const BatchMaker> maker_;
  size_t max_depth_, depth_ = 1;
  uint64_t most_seeds_ = 0;
  std::shared_ptr<void> reservation_;
  BufferPool pool_;
  std::deque<Job> pending_;

  std::mutex mutex_;
  std::condition_variable_any pushed_;
  std::deque<std::packaged_task<Batch()>> waiting_;
  std::vector<std::jthread> workers_;  // Last, so that they stop before the rest goes.
};

}  // namespace tfcurva
