// The files of an embedding table. A changed row is appended, never written in place, so writes are sequential and a
// snapshot can share every file. Each of these segments goes once no row or snapshot needs it. Not thread safe.
#pragma once
#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/io/ring.h"

namespace tfcurva {

// A record's number in the log: its segment's times `segment_records`, plus its own there.
using Place = uint32_t;
inline constexpr size_t kMaxSegments = 64;
using SegmentFiles = std::array<std::shared_ptr<File>, kMaxSegments>;

// Records lie in blocks of whole pages. All of this follows from the table's shape, so no budget changes the files.
struct LogLayout {
  LogLayout(uint64_t rows, uint64_t record_bytes);

  uint64_t OffsetOf(Place place) const;
  Place End() const { return kMaxSegments * segment_records; }

  uint64_t record_bytes, block_records, block_bytes, segment_records, most_records;
};

// A write of whole pages. Throws if it fails.
void WritePages(const File& file, uint64_t offset, const char* data, uint64_t bytes);

class RowLog {
 public:
  struct Wanted {
    Place place;
    char* record;
  };

  RowLog(const LogLayout& layout, std::string directory, Ring& ring, Stats& stats);

  Place Append(const char* record);
  // The record there is outdated.
  void Release(Place place) { --live_[place / layout_.segment_records]; }
  void Read(std::vector<Wanted>& wanted);
  // The emptiest segment, if the log has outgrown its room. `Drain` it, appending the records that are still needed.
  std::optional<size_t> Overdue() const;
  void Drain(size_t segment, const std::function<void(Place, const char*)>& visit);
  // Ends the open segment, so that none of the files changes again, and drops those that no row needs.
  const SegmentFiles& Seal();
  // Starts again from sealed files, of which these places are needed. Those from `End()` on are passed over.
  void Adopt(const SegmentFiles& segments, std::span<const Place> places);

 private:
  void WriteBlock();

  const LogLayout layout_;
  const std::string directory_;
  Ring& ring_;
  Stats& stats_;
  SegmentFiles files_;
  std::array<uint64_t, kMaxSegments> records_{}, live_{};
  std::optional<size_t> open_;
  Pages block_;  // The open segment's last records, which are not written yet.
};

}  // namespace tfcurva
