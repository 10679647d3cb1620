// Reduces rows by segment: the one kernel behind scatter, segment_coo, segment_csr and gather_reduce.
//     out[o, s, :] = reduce(weights[e] * src[o, rows[e], :] for each position e in segment s)
// Without `rows` a position is its own row. No row is copied per position. Positions are folded in ascending
// order whatever the form and the threads, so every route gives the same bits.
#pragma once
#include "core/base/dtype.h"
#include "core/scatter/segments.h"

namespace tfcurva {

enum class Reduction { kSum, kMean, kMul, kMin, kMax };

// One outer slice. Everything that indexes has been checked.
struct ReduceJob {
  Reduction reduction;
  DType dtype;
  int64_t num_positions, num_segments, width;
  const void* src;
  Indices rows;         // Optional.
  const void* weights;  // Optional.
  SegmentForm form;
  Indices segments;

  void* out;        // Empty segments get 0, or 1 for kMul.
  int32_t* arg;     // For kMin and kMax: the first position of each result, or num_positions if there is none.
  int32_t* counts;  // For kMean: each segment's size.
};

void Reduce(const ReduceJob& job, const Workers& workers);

// Whether `Reduce` takes an int32 for each segment while it runs. That depends on the job's type, sizes and form alone.
bool HoldsBounds(const ReduceJob& job);

}  // namespace tfcurva
