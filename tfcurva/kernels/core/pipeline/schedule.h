// Chooses between the direct plan and the sweep, and fits the chosen one into `memory`. No choice changes a result.
#pragma once
#include "core/pipeline/footprint.h"

namespace tfcurva {

struct PipelineOptions {
  static PipelineOptions Parse(const std::string& text);

  std::string plan;                 // "auto", "direct" or "sweep".
  uint64_t prefetch;                // The most batches to make ahead. 0 leaves that to the budget and the cores.
  int64_t epoch_batches;            // Negative if endless or unknown.
  uint64_t replays;                 // How many iterators in a row give the same batches.
  int64_t last_epoch;               // Nothing is read ahead past this. Negative if unknown.
  std::string scratch;              // A directory.
  std::string source;               // The SeedSource that the seeds may come from, or empty.
  bool rides;                       // Whether a window that is read ahead may wait to share another pipeline's passes.
  uint64_t model_bytes_per_vertex;  // What the consumer makes of each vertex of a batch.
};

struct Schedule {
  uint64_t serial = 0;  // Counts a planner's choices.
  uint64_t depth = 1;   // Batches made ahead.
  uint64_t batch_bytes = 0;
  uint64_t queue_bytes = 0;

  uint64_t window_batches = 0;  // 0 for the direct plan.
  uint64_t window_draws = 0;    // The most that one of a window's hops may draw.
  uint64_t workspace_bytes = 0;
  bool rides = false;  // Its workspace then comes on top of the other windows'.
  unsigned sweep_threads = 1;
  uint64_t chunk_bytes = 0;
  uint64_t kept_list_bytes = 0;
  uint64_t resident_spill_bytes = 0;  // Above 0 if spills stay in memory.
  uint64_t scratch_bytes = 0;
};

// Empty if `memory` holds a few such batches, and otherwise a message with the amount needed.
std::string MemoryShortfall(const Graph& graph, const Footprint& one);
Schedule ChooseSchedule(const BatchMaker& maker, const PipelineOptions& options, const Footprint& one);

}  // namespace tfcurva
