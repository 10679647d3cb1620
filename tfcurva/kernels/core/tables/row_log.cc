#include "core/tables/row_log.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <numeric>

#include "core/base/error.h"

namespace tfcurva {
namespace {

constexpr uint64_t kLogBlockBytes = 512 * kKiB, kSegmentsInTable = 16;
constexpr size_t kSpareSegments = 4;  // For those that are opened while one is drained.

}  // namespace

LogLayout::LogLayout(uint64_t rows, uint64_t record_bytes) : record_bytes(record_bytes) {
  const uint64_t share = rows / kSegmentsInTable + 1;
  block_records = std::clamp<uint64_t>(kLogBlockBytes / record_bytes, 1, share);
  block_bytes = RoundUp(block_records * record_bytes, kPageBytes);
  segment_records = RoundUp(share, block_records);
  most_records = rows + rows / 2 + segment_records;
}

uint64_t LogLayout::OffsetOf(Place place) const {
  const uint64_t record = place % segment_records;
  return record / block_records * block_bytes + record % block_records * record_bytes;
}

void WritePages(const File& file, uint64_t offset, const char* data, uint64_t bytes) {
  for (uint64_t done = 0; done < bytes;) {
    const ssize_t moved = pwrite(file.descriptor(), data + done, bytes - done, offset + done);
    if (moved < 0 && (errno == EINTR || errno == EAGAIN)) continue;
    if (moved < 0) FailIo("write", file.path(), errno);
    const uint64_t whole = RoundDown(moved, file.block_bytes());
    if (whole == 0) FailIo("write", file.path(), ENOSPC);
    done += whole;
  }
}

RowLog::RowLog(const LogLayout& layout, std::string directory, Ring& ring, Stats& stats)
    : layout_(layout), directory_(std::move(directory)), ring_(ring), stats_(stats), block_(layout.block_bytes) {}

Place RowLog::Append(const char* record) {
  if (!open_) {
    const auto free = std::ranges::find(files_, nullptr);
    if (free == files_.end()) Fail(Fault::kStore, "An embedding table has more than ", kMaxSegments, " files.");
    *free = File::CreateLinkable(directory_);
    open_ = free - files_.begin();
  }
  const size_t segment = *open_;
  const uint64_t number = records_[segment]++;
  ++live_[segment];
  std::memcpy(block_.data() + number % layout_.block_records * layout_.record_bytes, record, layout_.record_bytes);
  if (records_[segment] % layout_.block_records == 0) WriteBlock();
  if (records_[segment] == layout_.segment_records) open_.reset();
  return segment * layout_.segment_records + number;
}

void RowLog::WriteBlock() {
  const uint64_t block = (records_[*open_] - 1) / layout_.block_records;
  WritePages(*files_[*open_], block * layout_.block_bytes, block_.data(), layout_.block_bytes);
  stats_.bytes_written += layout_.block_bytes;
}

void RowLog::Read(std::vector<Wanted>& wanted) {
  std::ranges::sort(wanted, {}, &Wanted::place);
  for (auto next = wanted.begin(); next != wanted.end();) {
    const size_t segment = next->place / layout_.segment_records;
    const uint64_t first = segment * layout_.segment_records;
    const uint64_t written = segment == open_ ? RoundDown(records_[segment], layout_.block_records) : records_[segment];
    std::vector<ByteRange> ranges;
    std::vector<decltype(next)> starts;
    for (; next != wanted.end() && next->place < first + written; ++next) {
      const uint64_t offset = layout_.OffsetOf(next->place), end = offset + layout_.record_bytes;
      if (!ranges.empty() && offset < ranges.back().end() + 4 * kPageBytes &&
          end - ranges.back().offset <= ring_.max_read_bytes()) {
        ranges.back().size = end - ranges.back().offset;
      } else {
        ranges.push_back({offset, layout_.record_bytes});
        starts.push_back(next);
      }
    }
    starts.push_back(next);
    ring_.Read(*files_[segment], ranges, [&](size_t i, const char* bytes) {
      for (auto one = starts[i]; one != starts[i + 1]; ++one) {
        std::memcpy(one->record, bytes + layout_.OffsetOf(one->place) - ranges[i].offset, layout_.record_bytes);
      }
    });
    for (; next != wanted.end() && next->place < first + layout_.segment_records; ++next) {
      std::memcpy(next->record, block_.data() + layout_.OffsetOf(next->place) % layout_.block_bytes,
                  layout_.record_bytes);
    }
  }
}

std::optional<size_t> RowLog::Overdue() const {
  std::optional<size_t> emptiest;
  const bool lacks_numbers =
      std::ranges::count(files_, nullptr) < static_cast<ptrdiff_t>(kSegmentsInTable + 1 + kSpareSegments);
  // Short of numbers, the smallest goes. Short of room, the one with the most outdated records.
  const auto cost = [&](size_t segment) {
    return static_cast<int64_t>(live_[segment]) - static_cast<int64_t>(lacks_numbers ? 0 : records_[segment]);
  };
  for (size_t segment = 0; segment < kMaxSegments; ++segment) {
    if (files_[segment] == nullptr || segment == open_) continue;
    if (live_[segment] == 0) return segment;
    if (!emptiest || cost(segment) < cost(*emptiest)) emptiest = segment;
  }
  const bool lacks_room = std::reduce(records_.begin(), records_.end()) > layout_.most_records;
  return lacks_numbers || lacks_room ? emptiest : std::nullopt;
}

void RowLog::Drain(size_t segment, const std::function<void(Place, const char*)>& visit) {
  const Pages block(layout_.block_bytes);
  for (uint64_t first = 0; first < records_[segment] && live_[segment] > 0; first += layout_.block_records) {
    const Place start = segment * layout_.segment_records + first;
    ring_.ReadInto(*files_[segment], {layout_.OffsetOf(start), layout_.block_bytes}, block.data());
    const uint64_t count = std::min(layout_.block_records, records_[segment] - first);
    for (uint64_t i = 0; i < count; ++i) visit(start + i, block.data() + i * layout_.record_bytes);
  }
  if (live_[segment] > 0) Fail(Fault::kStore, files_[segment]->path(), " lacks some rows of its embedding table.");
  files_[segment].reset();
  records_[segment] = 0;
}

const SegmentFiles& RowLog::Seal() {
  if (open_ && records_[*open_] % layout_.block_records != 0) WriteBlock();
  open_.reset();
  for (size_t segment = 0; segment < kMaxSegments; ++segment) {
    if (files_[segment] && live_[segment] == 0) Drain(segment, {});
  }
  return files_;
}

void RowLog::Adopt(const SegmentFiles& segments, std::span<const Place> places) {
  files_ = segments;
  open_.reset();
  live_.fill(0);
  for (size_t segment = 0; segment < kMaxSegments; ++segment) {
    const uint64_t blocks = files_[segment] ? files_[segment]->Size() / layout_.block_bytes : 0;
    records_[segment] = std::min(blocks * layout_.block_records, layout_.segment_records);
  }
  for (const Place place : places) {
    if (place >= layout_.End()) continue;
    const size_t segment = place / layout_.segment_records;
    if (place % layout_.segment_records >= records_[segment]) {
      Fail(Fault::kStore, "File ", segment, " of a saved embedding table is missing or cut short.");
    }
    ++live_[segment];
  }
}

}  // namespace tfcurva
