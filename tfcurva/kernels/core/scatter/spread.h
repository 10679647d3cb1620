// The transposes of Reduce: a segment's row copied to each of its positions, and a dot product per position.
#pragma once
#include "core/base/dtype.h"
#include "core/scatter/segments.h"

namespace tfcurva {

// out[e, :] = src[segment of e, :], and 0 where e is in no segment. One outer slice, already checked.
struct SpreadJob {
  int64_t element_bytes, num_positions, num_segments, width;
  const void* src;
  const int32_t* arg;  // If set, an element is copied only to the position that this names.
  SegmentForm form;
  Indices segments;
  void* out;
};

void Spread(const SpreadJob& job, const Workers& workers);

// out[e] = dot(left[left_rows[e], :], right[right_rows[e], :]). Already checked.
struct DotJob {
  DType dtype;
  int64_t num_positions, width;
  const void *left, *right;
  Indices left_rows, right_rows;
  void* out;
};

void DotRows(const DotJob& job, const Workers& workers);

}  // namespace tfcurva
