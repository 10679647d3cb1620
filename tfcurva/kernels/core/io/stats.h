// Running totals for one open graph, behind `graph.stats()`.
#pragma once
#include <atomic>
#include <cstdint>

namespace tfcurva {

struct Stats {
  std::atomic<uint64_t> bytes_read{0}, reads{0}, bytes_written{0}, windows{0};
  std::atomic<uint64_t> feature_rows{0}, feature_rows_cached{0};
  std::atomic<uint64_t> wait_nanoseconds{0};    // Spent by consumers waiting for a batch.
  std::atomic<uint64_t> window_nanoseconds{0};  // From the start of each window's passes to their end.
  // Summed over threads. The direct plan deals nothing.
  std::atomic<uint64_t> sampling_cpu_nanoseconds{0}, dealing_cpu_nanoseconds{0}, assembly_cpu_nanoseconds{0};
};

}  // namespace tfcurva
