// What one pipeline keeps from iterator to iterator: its schedule, its scratch files, and windows that a later
// epoch will want. A batch is a pure function of its seeds, so such a window is only ever a cache: it is used
// if its seeds turn out to be those asked for. Thread safe.
#pragma once
#include "core/pipeline/schedule.h"
#include "core/pipeline/window.h"
#include "core/sampling/seed_source.h"

namespace tfcurva {

class Planner {
 public:
  Planner(const std::string& graph, const std::string& spec, const std::string& options);

  const BatchMaker& maker() const { return *maker_; }

  // Chooses at the first batch, and again at one with many more seeds. Throws if memory or scratch space is too small.
  Schedule ScheduleFor(const Seeds& seeds);
  // Chooses for this batch and those before it, ahead of a stream whose batches differ. It throws likewise.
  void Expect(const Seeds& seeds);
  // Chooses again, since this batch turned out larger than those that the schedule was made for.
  void MakeRoomFor(const Seeds& seeds);

  // The window of these batches: one that is kept, or else a new one.
  std::shared_ptr<const Window> WindowOf(std::vector<Seeds> batches);
  // Starts the first window of the epoch after the one that began with these batches, if it can be foreseen.
  void ReadAhead(const std::vector<Seeds>& first_window);

 private:
  void Admit(const Footprint& probed, uint64_t num_seeds);
  void Reschedule();
  std::shared_ptr<const Window> Start(std::vector<Seeds> batches, bool rides);
  std::shared_ptr<File> IdleScratchFile();
  void CheckScratchSpace(uint64_t needed_bytes) const;

  const std::shared_ptr<Graph> graph_;
  const std::shared_ptr<const BatchMaker> maker_;  // Another pipeline may still be building one of its windows.
  const PipelineOptions options_;
  const std::shared_ptr<Workspace> workspace_;
  std::optional<SeedSource> source_;

  std::mutex mutex_;
  uint64_t probed_seeds_ = 0;
  Footprint footprint_;  // Covers every probe so far.
  Schedule schedule_;
  std::shared_ptr<void> spill_reservation_;
  std::vector<std::shared_ptr<File>> scratch_files_;
  uint64_t epoch_ = UINT64_MAX, passes_ = 0;  // The latest epoch, and how many iterators have read all of it.
  bool guessed_wrong_ = false;
  std::vector<std::shared_ptr<const Window>> to_replay_;
  std::shared_ptr<const Window> ahead_;
};

}  // namespace tfcurva
