// A file opened for O_DIRECT, which keeps the page cache out of the memory budget. Where the file
// system refuses that, it is opened buffered, with one notice.
#pragma once
#include <cstdint>
#include <memory>
#include <string>

namespace tfcurva {

class File {
 public:
  // Opens `path` for reading.
  explicit File(std::string path);
  // A file with no name in `directory`, which goes when it is closed, or when the process dies.
  static std::shared_ptr<File> CreateScratch(const std::string& directory);
  // The same, but `linkat` can give it a name later, where the file system allows that.
  static std::shared_ptr<File> CreateLinkable(const std::string& directory);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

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
};

}  // namespace tfcurva
