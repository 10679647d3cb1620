// Where a window keeps each batch's bytes between dealing and training: in memory, or in a scratch file.
// A spill is written once, front to back, and read the same way. Once written, any thread may read it.
#pragma once
#include <cstring>
#include <optional>

#include "core/io/write_queue.h"

namespace tfcurva {

struct Spill {
  uint64_t bytes = 0;
  uint64_t offset = 0;
  std::shared_ptr<char> memory;  // Set if it is not in the file.
};

class SpillStore {
 public:
  // With no `scratch`, spills stay in memory.
  SpillStore(Ring& ring, Stats& stats, std::shared_ptr<File> scratch)
      : ring_(ring), stats_(stats), scratch_(std::move(scratch)) {}

  Spill Allocate(uint64_t bytes);
  // Gives up every spill.
  void Clear() { used_bytes_ = 0; }
  // Calls `consume(bytes, count)` on pieces of the spill in order, each a whole number of `unit`s.
  void Read(const Spill& spill, uint64_t unit, const BufferPool& pool,
            const std::function<void(const char*, uint64_t)>& consume) const;
  std::shared_ptr<char> ReadWhole(const Spill& spill, const BufferPool& pool) const;

 private:
  friend class SpillWriter;

  Ring& ring_;
  Stats& stats_;
  std::shared_ptr<File> scratch_;
  uint64_t used_bytes_ = 0;
};

// Fills several spills side by side, each through a buffer of its own. Threads may append to different lanes at once.
class SpillWriter {
 public:
  SpillWriter(const SpillStore& store, size_t num_lanes, uint64_t chunk_bytes);

  // Ends the lane's last spill, if it had one.
  void Begin(size_t lane, const Spill& spill);
  void Append(size_t lane, const void* data, uint64_t bytes) {
    Lane& to = lanes_[lane];
    if (bytes >= static_cast<uint64_t>(to.end - to.next))
      return AppendAcrossChunks(to, static_cast<const char*>(data), bytes);
    std::memcpy(to.next, data, bytes);
    to.next += bytes;
  }
  // Returns once every spill can be read.
  void Finish();

 private:
  struct alignas(64) Lane {
    char *start = nullptr, *next = nullptr, *end = nullptr;
    uint64_t offset = 0;  // In the file, of `start`.
  };
  void AppendAcrossChunks(Lane& lane, const char* data, uint64_t bytes);
  void WriteChunk(Lane& lane);

  uint64_t chunk_bytes_;
  std::vector<Lane> lanes_;
  std::mutex queue_mutex_;
  std::optional<WriteQueue> queue_;
};

}  // namespace tfcurva
