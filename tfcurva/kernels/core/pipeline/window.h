// The sweep plan. Sampling does not depend on the model, so a window of batches is sampled ahead, and its rows are
// dealt out to a spill per batch. Making a batch reads its spills in sequence. Pinned rows stay where they are.
#pragma once
#include <condition_variable>
#include <list>
#include <thread>

#include "core/pipeline/sweep.h"

namespace tfcurva {

// The memory in which one graph's windows are built. They take turns, in the order in which they were asked for.
class Workspace {
 public:
  static std::shared_ptr<Workspace> Of(const Graph& graph);
  // Grows to hold this schedule's windows, at the cost of pinned rows.
  void Reserve(const Graph& graph, const Schedule& schedule);
  // Adds room for the lists of a pipeline's seeds, once for each description of seeds.
  void ReserveLists(const Graph& graph, const std::string& seeds, uint64_t bytes);
  // No window is about to come that a waiting one could ride with.
  void ReleaseRiders();

 private:
  friend class Window;
  struct Build {
    SpilledBatches spilled;
    bool is_done = false;
    std::exception_ptr error;
  };

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<const void*> queue_;              // The first is being built.
  std::list<std::shared_ptr<Build>> riders_;  // They wait for a window with which to share the passes.
  std::shared_ptr<Build> riding_;
  uint64_t bytes_ = 0, rider_bytes_ = 0;
  std::shared_ptr<void> reservation_;
  KeptLists kept_lists_;  // For the window that is being built.
  uint64_t unclaimed_list_bytes_ = 0;
  std::map<std::string, std::shared_ptr<void>> list_reservations_;
};

class Window {
 public:
  // Starts building in the background. With no `scratch`, spills stay in memory. One that `rides` first waits for
  // another window, whose passes it can share, or until it is needed.
  Window(std::shared_ptr<const BatchMaker> maker, std::vector<Seeds> batches, std::shared_ptr<File> scratch,
         const Schedule& schedule, Workspace& workspace, bool rides);

  const std::vector<Seeds>& batches() const { return build_->spilled.batches(); }
  // Waits for the build. Gives exactly what the direct plan would, errors included, or throws
  // DrawAllowance::Exceeded if its batches are larger than the schedule allowed for. Thread safe.
  Batch Make(size_t index, const BufferPool& pool, std::stop_token stop) const;

 private:
  void BuildInTurn(std::stop_token stop);
  void Build(std::unique_lock<std::mutex>& lock, std::stop_token stop);
  std::shared_ptr<Workspace::Build> TakeRider();

  Workspace& workspace_;
  const std::shared_ptr<Workspace::Build> build_;  // Its state is guarded by the workspace's mutex.
  std::jthread builder_;                           // Last, so that it stops before the rest goes.
};

}  // namespace tfcurva
