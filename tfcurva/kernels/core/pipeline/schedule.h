// Chooses between the direct plan and the sweep, and fits the chosen one into `memory`. It goes by one probe
// batch, because a bound on what a batch might draw can be many times what it does. No choice changes a result.
#pragma once
#include "core/sampling/batch.h"

namespace tfcurva {

struct PipelineOptions {
  static PipelineOptions Parse(const std::string& text);

  std::string plan;       // "auto", "direct" or "sweep".
  uint64_t prefetch;      // The most batches to make ahead. 0 leaves that to the budget and the cores.
  int64_t epoch_batches;  // Negative if endless or unknown.
  uint64_t replays;       // How many iterators in a row give the same batches.
  int64_t last_epoch;     // Nothing is read ahead past this. Negative if unknown.
  std::string scratch;    // A directory.
  std::string source;     // The VertexSource that the seeds may come from, or empty.
};

struct Schedule {
  uint64_t num_seeds = 0;  // Of the probe.
  uint64_t depth = 1;      // Batches made ahead.
  uint64_t queue_bytes = 0;

  uint64_t window_batches = 0;  // 0 for the direct plan.
  uint64_t workspace_bytes = 0;
  uint64_t chunk_bytes = 0;
  uint64_t resident_run_bytes = 0;  // Above 0 if runs stay in memory.
  uint64_t scratch_bytes = 0;
};

// Throws an Error of kind kBudget, with the amount needed, if `memory` cannot hold a few batches.
Schedule ChooseSchedule(const BatchMaker& maker, const PipelineOptions& options, const Seeds& probe);

}  // namespace tfcurva
