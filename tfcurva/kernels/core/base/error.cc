#include "core/base/error.h"

#include <cmath>
#include <cstdio>
#include <mutex>
#include <set>
#include <system_error>

namespace tfcurva {

void FailIo(const std::string& action, const std::string& path, int error_number) {
  Fail(Fault::kIo, "Cannot ", action, " ", path, ": ", std::generic_category().message(error_number), ".");
}

std::string FormatBytes(double bytes) {
  const char* unit = "KiB";
  bytes /= 1024;
  for (const char* larger : {"MiB", "GiB"}) {
    if (bytes < 1024) break;
    bytes /= 1024;
    unit = larger;
  }
  return Concat(std::ceil(bytes * 10) / 10, " ", unit);
}

void NoticeOnce(const std::string& topic, const std::string& message) {
  static std::mutex mutex;
  static auto* said = new std::set<std::string>;
  std::lock_guard lock(mutex);
  if (said->insert(topic).second) std::fprintf(stderr, "tfcurva: %s\n", message.c_str());
}

}  // namespace tfcurva
