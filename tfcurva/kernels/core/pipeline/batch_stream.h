// Makes one iterator's batches in the background, on either plan. The consumer pushes seeds while the stream has
// room, closes it when they end, and pops batches in the same order. For one thread.
#pragma once
#include <future>

#include "core/pipeline/planner.h"

namespace tfcurva {

class BatchStream {
 public:
  explicit BatchStream(std::shared_ptr<Planner> planner) : planner_(std::move(planner)) {}

  bool HasRoom() const;
  void Push(Seeds seeds);
  void Close();
  // Waits for the oldest pending batch, and throws what making it threw. Gives up once `is_cancelled`.
  Batch Pop(const std::function<bool()>& is_cancelled);
  // Pushed and not yet popped: with the position of the seeds' source, all that a checkpoint needs.
  std::vector<Seeds> Pending() const;
  bool Empty() const { return jobs_.empty() && backlog_.empty(); }

 private:
  struct Job {
    Seeds seeds;
    std::shared_ptr<const Window> window;  // Null on the direct plan.
    size_t index;
    std::future<Batch> batch;  // Once started.
  };
  using Task = std::packaged_task<Batch(std::stop_token)>;

  bool HasRoomForJob() const;
  // Makes jobs of the backlog while there is room.
  void Admit();
  void AddJob(Seeds seeds);
  void CloseWindow();
  void WaitForOldest(const std::function<bool()>& is_cancelled);
  // Drops every job, and puts its seeds back for a new schedule.
  void StartAgain();
  // Starts whatever there now is room for.
  void Advance();
  void Work(std::stop_token stop);

  const std::shared_ptr<Planner> planner_;
  Schedule schedule_;
  std::shared_ptr<void> reservation_;
  BufferPool pool_;
  std::deque<Seeds> backlog_;  // They come after the jobs.
  std::deque<Job> jobs_;
  size_t unwindowed_ = 0;  // The last so many jobs wait for their window to fill.
  size_t windows_ = 0;     // Those that have a job left.
  bool ended_ = false;
  std::vector<Seeds> first_window_;

  std::mutex mutex_;
  std::condition_variable_any pushed_;
  std::deque<Task> waiting_;
  std::vector<std::jthread> workers_;  // Last, so that they stop before the rest goes.
};

}  // namespace tfcurva
