// A file opened for O_DIRECT, which keeps the page cache out of the memory budget. Where the file
// system refuses that, it is opened buffered, with one notice.
#pragma once
#include <cstdint>
#include <string>

namespace tfcurva {

class File {
 public:
  // Opens `path` for reading.
  explicit File(std::string path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }
  const std::string& path() const { return path_; }
  uint64_t Size() const;
  // Transfers must start and end on a multiple of this. At most a page.
  uint64_t block_bytes() const { return block_bytes_; }

 private:
  void BypassPageCache();

  std::string path_;
  int descriptor_;
  uint64_t block_bytes_;
};

}  // namespace tfcurva
