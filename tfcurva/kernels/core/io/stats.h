// Running totals for one open graph, behind `graph.stats()`.
#pragma once
#include <atomic>
#include <cstdint>

namespace tfcurva {

struct Stats {
  std::atomic<uint64_t> bytes_read{0}, reads{0}, bytes_written{0}, windows{0};
  std::atomic<uint64_t> feature_rows{0}, feature_rows_cached{0};
  std::atomic<uint64_t> wait_nanoseconds{0};  // Spent by consumers waiting for a batch.
};

}  // namespace tfcurva
