#include "core/tables/snapshot.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "core/base/error.h"

namespace tfcurva {
namespace {

void GiveName(const File& file, const std::string& path) {
  const std::string source = Concat("/proc/self/fd/", file.descriptor());
  unlink(path.c_str());  // Left by a save that was never finished.
  if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    std::error_code error;
    if (!std::filesystem::copy_file(source, path, error)) FailIo("write", path, error.value());
  }
  if (fsync(File(path).descriptor()) != 0 && errno != EINVAL) FailIo("write", path, errno);
}

}  // namespace

Snapshot Snapshot::Open(const std::string& prefix) {
  Snapshot snapshot{std::make_shared<File>(prefix + ".places"), {}};
  for (size_t number = 0; number < kMaxSegments; ++number) {
    const std::string path = Concat(prefix, ".", number);
    if (access(path.c_str(), F_OK) == 0) snapshot.segments[number] = std::make_shared<File>(path);
  }
  return snapshot;
}

void Snapshot::Save(const std::string& prefix) const {
  for (size_t number = 0; number < kMaxSegments; ++number) {
    const std::string path = Concat(prefix, ".", number);
    if (segments[number]) {
      GiveName(*segments[number], path);
    } else {
      unlink(path.c_str());
    }
  }
  GiveName(*places, prefix + ".places");
}

}  // namespace tfcurva
