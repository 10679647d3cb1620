// Runs `Pages` under a stand-in for a kernel with 64 KiB pages, and prints the range that it gives back.
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "core/base/pages.h"

namespace {

constexpr long kLargePageBytes = 64 << 10;
const char* mapping;

}  // namespace

extern "C" long sysconf(int name) noexcept { return name == _SC_PAGESIZE ? kLargePageBytes : -1; }

extern "C" int madvise(void* start, size_t bytes, int advice) noexcept {
  const long offset = static_cast<char*>(start) - mapping;
  if (offset % kLargePageBytes != 0) {
    errno = EINVAL;
    return -1;
  }
  if (advice == MADV_DONTNEED) std::printf("%ld %zu\n", offset, bytes);
  return 0;
}

int main() {
  tfcurva::Pages pages(4 * kLargePageBytes);
  mapping = pages.data();
  pages.ReleaseFrom(5000);
}
