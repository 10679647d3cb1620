#include "core/io/ring.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/base/cancellation.h"
#include "core/base/error.h"

namespace tfcurva {
namespace {

constexpr uint64_t kLongestRead = kMiB;
// Reads end out of order. This many per queue entry may wait for a slow one without idling the device.
constexpr size_t kPiecesPerQueueEntry = 8;
constexpr unsigned kMaxDepth = 4096;

}  // namespace

Ring::Ring(RingOptions options, Stats& stats) : options_(std::move(options)), stats_(stats) {
  if (options_.reader != "auto" && options_.reader != "io_uring" && options_.reader != "pread") {
    Fail(Fault::kArgument, "`reader` must be auto, io_uring or pread, but is '", options_.reader, "'.");
  }
  if (options_.depth < 1 || options_.depth > kMaxDepth) {
    Fail(Fault::kArgument, "`q_depth` must lie between 1 and ", kMaxDepth, ", but is ", options_.depth, ".");
  }
}

Ring::~Ring() {
  if (owner_ != getpid()) std::ignore = queue_.release();
}

uint64_t Ring::max_read_bytes() const { return std::clamp(options_.staging_bytes / 8, kPageBytes, kLongestRead); }

std::string Ring::Reader() {
  std::lock_guard lock(mutex_);
  Queue();
  return reader_;
}

IoQueue& Ring::Queue() {
  // A forked child shares its parent's io_uring and has none of its threads: it must not touch either.
  if (owner_ != getpid()) std::ignore = queue_.release();
  if (queue_) return *queue_;
  owner_ = getpid();
  if (options_.reader != "pread") {
    try {
      queue_ = MakeUringQueue(options_.depth);
      reader_ = "io_uring";
      return *queue_;
    } catch (const Error& refusal) {
      if (options_.reader == "io_uring") Fail(Fault::kIo, refusal.what(), " Use reader=\"auto\" or \"pread\".");
      NoticeOnce("io_uring", Concat(refusal.what(), " Reading with pread threads instead. Results are the same."));
    }
  }
  queue_ = MakePreadQueue(options_.depth);
  reader_ = "pread";
  return *queue_;
}

void Ring::Read(const File& file, std::span<const ByteRange> ranges,
                const std::function<void(size_t, const char*)>& consume) {
  if (ranges.empty()) return;
  std::lock_guard lock(mutex_);
  const uint64_t longest = std::ranges::max(ranges, {}, &ByteRange::size).size + 2 * kPageBytes;
  if (staging_.size() < longest) staging_ = Pages(std::max(options_.staging_bytes, longest));

  // Staging is circular, and free from `head` up to `tail`, which is where the last retired piece ended.
  char *const first = staging_.data(), *const last = first + staging_.size(), *head = first, *tail = first;
  size_t retired = 0;
  const auto place = [&](size_t i, Piece& piece) {
    const uint64_t offset = RoundDown(ranges[i].offset, file.block_bytes());
    const uint64_t size = RoundUp(ranges[i].end(), file.block_bytes()) - offset;
    if (i == retired) {
      head = tail = first;
    } else {
      if (head > tail && size > static_cast<uint64_t>(last - head)) head = first;
      if (head <= tail && size > static_cast<uint64_t>(tail - head)) return false;
    }
    piece = {offset, size, ranges[i].end() - offset, head};
    head += size;
    return true;
  };
  Run(file, ranges.size(), place, [&](size_t i, const Piece& piece) {
    consume(i, piece.buffer + (ranges[i].offset - piece.offset));
    tail = piece.buffer + piece.size;
    ++retired;
  });
}

void Ring::ReadInto(const File& file, ByteRange range, char* destination) {
  std::lock_guard lock(mutex_);
  const auto place = [&](size_t i, Piece& piece) {
    const uint64_t start = i * kLongestRead, needed = std::min(kLongestRead, range.size - start);
    piece = {range.offset + start, RoundUp(needed, file.block_bytes()), needed, destination + start};
    return true;
  };
  Run(file, RoundUp(range.size, kLongestRead) / kLongestRead, place, [](size_t, const Piece&) {});
}

void Ring::Run(const File& file, size_t count, const std::function<bool(size_t, Piece&)>& place,
               const std::function<void(size_t, const Piece&)>& retire) {
  IoQueue& queue = Queue();
  std::vector<Piece> pieces(std::min(count, options_.depth * kPiecesPerQueueEntry));
  std::vector<Completion> completions;
  size_t placed = 0, retired = 0;
  unsigned in_flight = 0;

  const auto submit = [&](size_t slot) {
    const Piece& piece = pieces[slot];
    ++in_flight;
    const File::Stretch next = file.Locate(piece.offset + piece.moved, piece.size - piece.moved);
    queue.Submit({next.descriptor, next.offset, piece.buffer + piece.moved, static_cast<uint32_t>(next.size), slot});
  };
  const auto complete = [&](const Completion& completion) {
    Piece& piece = pieces[completion.tag];
    if (completion.result == -EINTR || completion.result == -EAGAIN) return submit(completion.tag);
    if (completion.result < 0) FailIo("read", file.path(), -completion.result);
    stats_.reads.fetch_add(1, std::memory_order_relaxed);
    stats_.bytes_read.fetch_add(completion.result, std::memory_order_relaxed);
    piece.moved += completion.result;
    if (piece.moved >= piece.needed) return;
    if (completion.result == 0 || file.Size() < piece.offset + piece.needed) {
      Fail(Fault::kStore, file.path(), " is truncated: it ends before byte ", piece.offset + piece.needed,
           ". Copy or import the store again.");
    }
    piece.moved = RoundDown(piece.moved, file.block_bytes());
    submit(completion.tag);
  };

  try {
    while (retired < count) {
      CheckCancelled();
      while (placed < count && in_flight < options_.depth && placed - retired < pieces.size() &&
             place(placed, pieces[placed % pieces.size()])) {
        submit(placed++ % pieces.size());
      }
      completions.clear();
      queue.Collect(completions);
      in_flight -= completions.size();
      std::ranges::for_each(completions, complete);
      for (; retired < placed; ++retired) {
        const Piece& piece = pieces[retired % pieces.size()];
        if (piece.moved < piece.needed) break;
        retire(retired, piece);
      }
    }
  } catch (...) {
    if (!Drain(queue, in_flight)) queue_.reset();
    throw;
  }
}

}  // namespace tfcurva
