// The part of the kernel's io_uring interface that the queue uses. It is declared here, and not taken from
// <linux/io_uring.h>, so that a build against older headers compiles, and still uses io_uring on a newer kernel.
// The kernel never changes these layouts or numbers.
#pragma once
#include <cstdint>

namespace tfcurva::uring {

// System calls added since Linux 5.1 have the same number on x86, Arm, POWER, RISC-V and s390.
inline constexpr long kSetupCall = 425, kEnterCall = 426;

// Completions do not interrupt the submitter.
inline constexpr uint32_t kSetupCooperativeTaskRun = 1u << 8;
// It came in Linux 5.6, together with the plain read and write operations.
inline constexpr uint32_t kFeatureCurrentPosition = 1u << 3;
inline constexpr uint32_t kEnterGetEvents = 1u << 0;
inline constexpr uint8_t kRead = 22, kWrite = 23;
// Offsets for mmap. The first region holds both rings.
inline constexpr int64_t kRingsRegion = 0, kSubmissionsRegion = 0x10000000;

struct Submission {
  uint8_t operation, flags;
  uint16_t priority;
  int32_t descriptor;
  uint64_t offset, address;
  uint32_t bytes, transfer_flags;
  uint64_t tag, unused[3];
};

struct Result {
  uint64_t tag;
  int32_t value;
  uint32_t flags;
};

// Where each part of a ring lies in the mapped region.
struct SubmissionOffsets {
  uint32_t head, tail, mask, entries, flags, dropped, order, unused[3];
};
struct ResultOffsets {
  uint32_t head, tail, mask, entries, overflow, results, unused[4];
};

struct Parameters {
  uint32_t num_submissions, num_results, flags, poller_cpu, poller_idle, features, unused[4];
  SubmissionOffsets submission_ring;
  ResultOffsets result_ring;
};

static_assert(sizeof(Submission) == 64 && sizeof(Result) == 16 && sizeof(Parameters) == 120);

}  // namespace tfcurva::uring
