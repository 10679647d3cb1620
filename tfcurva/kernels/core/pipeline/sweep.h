// The passes of the sweep, and what they leave behind. Windows are sampled with one pass over the topology per hop.
// One pass over each column then deals its rows out to all batches that want them, whichever read they are for.
#pragma once
#include "core/pipeline/schedule.h"
#include "core/pipeline/spill_store.h"

namespace tfcurva {

// One window's samples and rows.
class SpilledBatches {
 public:
  SpilledBatches(std::shared_ptr<const BatchMaker> maker, std::vector<Seeds> batches, std::shared_ptr<File> scratch,
                 const Schedule& schedule);

  // Fills these windows, whose samplers draw alike. After a failure they can be filled again.
  static void Sweep(std::span<SpilledBatches* const> windows, KeptLists& kept_lists);

  const BatchMaker& maker() const { return *maker_; }
  const std::vector<Seeds>& batches() const { return batches_; }
  // Thread safe, once it is filled.
  Batch Make(size_t index, const BufferPool& pool) const;

 private:
  // What one batch needs from one column: its sorted entries, and the distinct rows of those that were not pinned.
  struct Share {
    Spill entries, rows;
    size_t num_pinned = 0;
  };
  struct SweptSource {
    SpilledBatches* window;
    const FeatureSource* source;
    const ItemSet* items;
    std::vector<RowList> lists;  // By batch, until they are dealt.
    std::vector<Share> shares;   // By batch.
  };
  class Supply;

  static void SampleAll(std::span<SpilledBatches* const> windows, KeptLists& kept_lists);
  static void FindRows(std::span<SweptSource* const> sources);
  static void SaveEntries(SweptSource& swept);
  static void Deal(std::span<SweptSource* const> sources);
  void Reset();
  void PutAway(size_t index, Sample sample, SpillWriter& writer);

  const std::shared_ptr<const BatchMaker> maker_;
  const std::vector<Seeds> batches_;
  const Schedule schedule_;
  SpillStore store_;
  std::mutex saving_;  // For `store_` and a writer of one lane.
  std::vector<Spill> samples_;
  std::vector<SweptSource> swept_;
  bool keeps_pooled_ = false;  // Whether a column that is in memory needs the last hop's vertices.
};

}  // namespace tfcurva
