// A file opened for O_DIRECT, which keeps the page cache out of the memory budget. Where the file
// system refuses that, it is opened buffered, with one notice.
#pragma once
#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>

namespace tfcurva {

class File {
 public:
  // Opens `path` for reading.
  explicit File(std::string path);
  // The first `head_bytes` of `head`, which are whole pages, and then all of `path`. Only `Locate` tells them apart.
  File(std::string path, std::string head, uint64_t head_bytes);
  // A file with no name in `directory`, which goes when it is closed, or when the process dies.
  static std::shared_ptr<File> CreateScratch(const std::string& directory);
  // The same, but `linkat` can give it a name later, where the file system allows that.
  static std::shared_ptr<File> CreateLinkable(const std::string& directory);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  struct Stretch {
    int descriptor;
    uint64_t offset, size;
  };
  // As much of these bytes as one read can give.
  Stretch Locate(uint64_t offset, uint64_t size) const {
    if (offset < head_bytes_) return {head_->descriptor_, offset, std::min(size, head_bytes_ - offset)};
    return {descriptor_, offset - head_bytes_, size};
  }

  int descriptor() const { return descriptor_; }
  const std::string& path() const { return path_; }
  uint64_t Size() const;
  // Allocates at least the first `bytes`, so that writes there neither wait for the file system nor find it full.
  void Grow(uint64_t bytes);
  // Transfers must start and end on a multiple of this. At most a page.
  uint64_t block_bytes() const { return block_bytes_; }

 private:
  File(std::string path, int descriptor);
  void BypassPageCache();

  std::string path_;
  int descriptor_;
  uint64_t block_bytes_;
  std::unique_ptr<File> head_;
  uint64_t head_bytes_ = 0;
};

}  // namespace tfcurva
