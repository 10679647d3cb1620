// Preloaded into a child process, this makes the C library's I/O calls misbehave as the variable FAULT says.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <string>

namespace {

constexpr int kWriteDepth = 16;

std::atomic<long> calls, injected;

bool Is(const std::string& fault) {
  const char* chosen = getenv("FAULT");
  return chosen && chosen == fault;
}

// Every third call, so that a retry gets through.
bool Strikes(const std::string& fault) { return Is(fault) && ++calls % 3 == 0 && ++injected; }

long Fail(int code) {
  errno = code;
  return -1;
}

// Files fill the disk once they have taken ROOM bytes in all.
bool IsFull(int descriptor, size_t bytes) {
  static std::atomic<long> written;
  if (!Is("ENOSPC")) written = 0;
  return Is("ENOSPC") && lseek(descriptor, 0, SEEK_CUR) >= 0 && (written += bytes) > atol(getenv("ROOM")) && ++injected;
}

template <class Function>
Function* Real(Function*, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

extern "C" {

long injected_faults() { return injected.exchange(0); }

ssize_t pread(int descriptor, void* buffer, size_t bytes, off_t offset) {
  if (Strikes("EINTR")) return Fail(EINTR);
  if (Strikes("EAGAIN")) return Fail(EAGAIN);
  if (Strikes("EIO")) return Fail(EIO);
  if (Is("slow") && ++injected) usleep(50'000);
  if (bytes > 4096 && Strikes("short")) bytes = 4096;
  return Real(pread, "pread")(descriptor, buffer, bytes, offset);
}

ssize_t pwrite(int descriptor, const void* buffer, size_t bytes, off_t offset) {
  if (Strikes("EINTR")) return Fail(EINTR);
  if (Strikes("EAGAIN")) return Fail(EAGAIN);
  if (IsFull(descriptor, bytes)) return Fail(ENOSPC);
  if (bytes > 4096 && Strikes("short")) bytes = 4096;
  return Real(pwrite, "pwrite")(descriptor, buffer, bytes, offset);
}

ssize_t write(int descriptor, const void* buffer, size_t bytes) {
  return IsFull(descriptor, bytes) ? Fail(ENOSPC) : Real(write, "write")(descriptor, buffer, bytes);
}

long syscall(long number, ...) noexcept {
  va_list list;
  va_start(list, number);
  long a[6];
  for (long& argument : a) argument = va_arg(list, long);
  va_end(list);
  if (number == __NR_io_uring_enter && Strikes("EINTR")) return Fail(EINTR);
  if (number == __NR_io_uring_enter && Strikes("EAGAIN")) return Fail(EAGAIN);
  if (number == __NR_io_uring_setup && Is("memlock") && ++injected) return Fail(ENOMEM);
  // As if locked memory ran out at the ring that writes, which is told by its depth.
  if (number == __NR_io_uring_setup && Is("write ring") && static_cast<int>(a[0]) == kWriteDepth && ++injected)
    return Fail(ENOMEM);
  return Real(syscall, "syscall")(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

}  // extern "C"
