// Keeps many reads in flight and hands their bytes over in the order asked. It deals with alignment,
// short reads and interrupted calls. Thread safe: callers take turns, since one of them fills the device.
#pragma once
#include <sys/types.h>

#include <functional>
#include <mutex>
#include <span>
#include <string>

#include "core/base/fork_safe.h"
#include "core/base/pages.h"
#include "core/io/file.h"
#include "core/io/io_queue.h"
#include "core/io/stats.h"

namespace tfcurva {

struct ByteRange {
  uint64_t offset, size;
  uint64_t end() const { return offset + size; }
};

struct RingOptions {
  std::string reader;      // "auto", "io_uring" or "pread".
  unsigned depth;          // The most reads in flight.
  uint64_t staging_bytes;  // Holds the reads in flight and those that wait for their turn.
};

class Ring {
 public:
  Ring(RingOptions options, Stats& stats);
  ~Ring();

  // Calls `consume(i, bytes)` for each range in turn. The bytes are valid during that call only.
  void Read(const File& file, std::span<const ByteRange> ranges,
            const std::function<void(size_t, const char*)>& consume);
  // Reads straight into `destination`. That and `range.offset` are page-aligned, and it has room for whole pages.
  void ReadInto(const File& file, ByteRange range, char* destination);

  // The longest read that still leaves room for others in flight.
  uint64_t max_read_bytes() const;
  // The reader in use: "io_uring" or "pread".
  std::string Reader();

 private:
  // Whole blocks of a file and their place in memory. The file may end after `needed` bytes.
  struct Piece {
    uint64_t offset, size, needed;
    char* buffer;
    uint64_t moved = 0;
  };
  // Moves `count` pieces. `place(i, piece)` describes the next, or returns false if it has no room
  // until an earlier one has been retired. `retire(i, piece)` is called in order.
  void Run(const File& file, size_t count, const std::function<bool(size_t, Piece&)>& place,
           const std::function<void(size_t, const Piece&)>& retire);
  IoQueue& Queue();

  const RingOptions options_;
  Stats& stats_;
  ForkSafe<std::mutex> mutex_;
  std::unique_ptr<IoQueue> queue_;
  std::string reader_;
  pid_t owner_ = 0;
  Pages staging_;
};

}  // namespace tfcurva
