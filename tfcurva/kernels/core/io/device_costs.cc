#include "core/io/device_costs.h"

#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <map>

#include "core/base/random.h"

namespace tfcurva {
namespace {

constexpr uint64_t kLeastMeasuredBytes = 256 * kMiB, kSequentialBytes = 32 * kMiB;
constexpr uint64_t kRandomReads = 512, kRounds = 3;
constexpr double kTypicalRequestBytes = 8 * kKiB;

double SecondsToRead(const File& file, Ring& ring, const std::vector<ByteRange>& ranges) {
  const auto start = std::chrono::steady_clock::now();
  ring.Read(file, ranges, [](size_t, const char*) {});
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Other work can only slow a round down, so the fastest of each kind counts.
double Measure(const File& file, Ring& ring) {
  const uint64_t step = RoundDown(ring.max_read_bytes(), kPageBytes), pages = file.Size() / kPageBytes;
  double per_byte = 1, per_request = 1;
  RandomStream random(0);
  for (uint64_t round = 0; round < kRounds; ++round) {
    std::vector<ByteRange> run, scattered;
    for (uint64_t at = 0; at < kSequentialBytes; at += step) run.push_back({round * kSequentialBytes + at, step});
    for (uint64_t i = 0; i < kRandomReads; ++i) scattered.push_back({random.Below(pages) * kPageBytes, 1});
    per_byte = std::min(per_byte, SecondsToRead(file, ring, run) / (run.size() * step));
    per_request = std::min(per_request, SecondsToRead(file, ring, scattered) / kRandomReads);
  }
  return std::max<double>(per_request / per_byte, file.block_bytes());
}

}  // namespace

double RequestBytes(const File& file, Ring& ring) {
  struct stat status;
  if (file.Size() < kLeastMeasuredBytes || fstat(file.descriptor(), &status) != 0) return kTypicalRequestBytes;
  static auto* mutex = new ForkSafe<std::mutex>;
  static auto* by_device = new std::map<dev_t, double>;
  std::lock_guard lock(*mutex);
  if (!by_device->contains(status.st_dev)) by_device->emplace(status.st_dev, Measure(file, ring));
  return by_device->at(status.st_dev);
}

}  // namespace tfcurva
