#include "core/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/base/error.h"
#include "core/base/pages.h"

namespace tfcurva {
namespace {

// A page suits every common device, so it stands in where the kernel cannot tell.
uint64_t DirectAlignment([[maybe_unused]] int descriptor) {
#ifdef STATX_DIOALIGN
  struct statx status;
  if (statx(descriptor, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status) == 0 && (status.stx_mask & STATX_DIOALIGN) &&
      status.stx_dio_offset_align != 0) {
    return std::max(status.stx_dio_offset_align, status.stx_dio_mem_align);
  }
#endif
  return kPageBytes;
}

}  // namespace

File::File(std::string path) : File(path, open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}

File::File(std::string path, std::string head, uint64_t head_bytes) : File(std::move(path)) {
  if (head_bytes == 0) return;
  head_ = std::make_unique<File>(std::move(head));
  head_bytes_ = head_bytes;
  if (head_bytes % kPageBytes != 0 || head_->Size() < head_bytes) {
    Fail(Fault::kStore, head_->path(), " is truncated: it ends before byte ", head_bytes, ". Copy the store again.");
  }
}

File::File(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {
  if (descriptor_ < 0) FailIo("open", path_, errno);
  BypassPageCache();
}

std::shared_ptr<File> File::CreateScratch(const std::string& directory) {
  std::string name = directory + "/.tfcurva-scratch-XXXXXX", label = "a scratch file in " + directory;
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor >= 0) unlink(name.c_str());
  return std::shared_ptr<File>(new File(std::move(label), descriptor));
}

std::shared_ptr<File> File::CreateLinkable(const std::string& directory) {
  const int descriptor = open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  if (descriptor < 0) return CreateScratch(directory);
  return std::shared_ptr<File>(new File("a file in " + directory, descriptor));
}

void File::Grow(uint64_t bytes) {
  const uint64_t size = Size();
  if (bytes <= size) return;
  // In steps of an eighth, because each call costs a journal entry. Not every file system can allocate ahead.
  for (const uint64_t target : {std::max(bytes, size + std::min(size / 8, 64 * kMiB)), bytes}) {
    if (fallocate(descriptor_, 0, size, target - size) == 0 || errno == EOPNOTSUPP) return;
  }
  FailIo("extend", path_, errno);
}

File::~File() { close(descriptor_); }

void File::BypassPageCache() {
  block_bytes_ = DirectAlignment(descriptor_);
  if (block_bytes_ <= kPageBytes && fcntl(descriptor_, F_SETFL, O_DIRECT) == 0) return;
  block_bytes_ = kPageBytes;
  posix_fadvise(descriptor_, 0, 0, POSIX_FADV_RANDOM);
  NoticeOnce("O_DIRECT", Concat("the file system of ", path_, " refuses O_DIRECT, so reads go through the page cache. ",
                                "Results are the same."));
}

uint64_t File::Size() const {
  struct stat status;
  if (fstat(descriptor_, &status) != 0) FailIo("measure", path_, errno);
  return head_bytes_ + status.st_size;
}

}  // namespace tfcurva
