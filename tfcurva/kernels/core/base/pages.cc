#include "core/base/pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <new>

namespace tfcurva {
namespace {

constexpr uint64_t kHugePageBytes = 2 * kMiB;
constexpr uint64_t kSmallestPooledBytes = kMiB;
// An idle buffer of this size must not be what makes the machine run out of memory.
constexpr uint64_t kSmallestOfferedBytes = 512 * kMiB;

std::shared_ptr<char> FromHeap(uint64_t alignment, uint64_t bytes) {
  void* data = std::aligned_alloc(alignment, bytes);
  if (data == nullptr) throw std::bad_alloc();
  return {static_cast<char*>(data), std::free};
}

}  // namespace

void ReturnFreeHeap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

uint64_t MachineBytes() {
  struct sysinfo machine;
  if (sysinfo(&machine) != 0) return UINT64_MAX;
  return (uint64_t{machine.totalram} + machine.totalswap) * machine.mem_unit;
}

Pages::Pages(uint64_t bytes) {
  bytes = RoundUp(std::max<uint64_t>(bytes, 1), kPageBytes);
  void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  // Random rows would otherwise miss the TLB every time. Only a hint, so a refusal does not matter.
  if (bytes >= kHugePageBytes) madvise(data, bytes, MADV_HUGEPAGE);
  mapping_ = {static_cast<char*>(data), Unmap{bytes}};
}

void Pages::Unmap::operator()(char* data) const { munmap(data, bytes); }

void Pages::ReleaseFrom(uint64_t offset) {
  offset = RoundUp(offset, sysconf(_SC_PAGESIZE));
  if (offset < size()) madvise(data() + offset, size() - offset, MADV_DONTNEED);
}

void Pages::Offer() { madvise(data(), size(), MADV_FREE); }

BufferPool::BufferPool(size_t max_idle) : idle_(std::make_shared<Idle>()) {
  idle_->limit = max_idle;
  idle_->buffers.reserve(max_idle + 1);  // Taking a buffer back must not allocate.
}

std::shared_ptr<char> BufferPool::AllocatePages(uint64_t bytes) const {
  bytes = RoundUp(std::max<uint64_t>(bytes, 1), kPageBytes);
  return bytes < kSmallestPooledBytes ? FromHeap(kPageBytes, bytes) : Allocate(bytes);
}

std::shared_ptr<char> BufferPool::Allocate(uint64_t bytes) const {
  if (bytes < kSmallestPooledBytes) return FromHeap(64, RoundUp(bytes + 1, 64));
  auto pages = std::make_shared<Pages>();
  {
    std::lock_guard lock(idle_->mutex);
    const auto fit = std::ranges::find_if(
        idle_->buffers, [&](const Pages& idle) { return bytes <= idle.size() && idle.size() <= 2 * bytes; });
    if (fit != idle_->buffers.end()) {
      *pages = std::move(*fit);
      idle_->buffers.erase(fit);
    }
  }
  // Batches differ a little in size. The headroom costs nothing until it is used.
  if (pages->data() == nullptr) *pages = Pages(bytes + bytes / 4);
  return {pages->data(), [pages, pool = std::weak_ptr(idle_)](char*) {
            Pages returned = std::move(*pages);
            if (const auto idle = pool.lock()) {
              if (returned.size() >= kSmallestOfferedBytes) returned.Offer();
              std::lock_guard lock(idle->mutex);
              idle->buffers.push_back(std::move(returned));
              if (idle->buffers.size() > idle->limit) idle->buffers.erase(idle->buffers.begin());
            }
          }};
}

}  // namespace tfcurva
