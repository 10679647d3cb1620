// The sweep plan. Sampling does not depend on the model, so a window of batches is sampled ahead, with one pass
// over the topology per hop. One pass over each feature then deals its rows out to a spill per batch, and making
// a batch reads its spills in sequence. Pinned rows stay where they are.
#pragma once
#include <condition_variable>
#include <list>
#include <thread>

#include "core/pipeline/schedule.h"
#include "core/pipeline/spill_store.h"

namespace tfcurva {

// The memory in which one graph's windows are built. They take turns, in the order in which they were asked for.
class Workspace {
 public:
  static std::shared_ptr<Workspace> Of(const Graph& graph);
  // Grows to at least `bytes`, at the cost of pinned rows.
  void Reserve(const Graph& graph, uint64_t bytes);

 private:
  friend class Window;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<const void*> queue_;  // The first is being built.
  uint64_t bytes_ = 0;
  std::shared_ptr<void> reservation_;
};

class Window {
 public:
  // Starts building in the background. With no `scratch`, spills stay in memory.
  Window(const BatchMaker& maker, std::vector<Seeds> batches, std::shared_ptr<File> scratch, const Schedule& schedule,
         Workspace& workspace);

  const std::vector<Seeds>& batches() const { return batches_; }
  // Waits for the build. Gives exactly what the direct plan would, errors included, or throws
  // DrawAllowance::Exceeded if its batches are larger than the schedule allowed for. Thread safe.
  Batch Make(size_t index, const BufferPool& pool, std::stop_token stop) const;

 private:
  // What one batch needs from one column: its sorted entries, and the distinct rows of those that were not pinned.
  struct Share {
    Spill entries, rows;
    size_t num_pinned = 0;
  };
  struct SweptSource {
    const FeatureSource* source;
    const ItemSet* items;
    std::vector<Share> shares;  // By batch.
  };

  void BuildInTurn(std::stop_token stop);
  void Build();
  void Deal(SweptSource& swept, std::vector<RowList> lists);
  uint64_t Fill(const Share& share, const FeatureSource& source, char* out) const;

  const BatchMaker& maker_;
  const std::vector<Seeds> batches_;
  const uint64_t chunk_bytes_, most_draws_;
  Workspace& workspace_;
  SpillStore store_;
  std::vector<Spill> samples_;
  std::vector<SweptSource> swept_;
  bool built_ = false;  // Guarded by the workspace's mutex.
  std::exception_ptr error_;
  std::jthread builder_;  // Last, so that it stops before the rest goes.
};

}  // namespace tfcurva
