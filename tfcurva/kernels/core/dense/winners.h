// The gradients of a dense layer whose rows were pooled by their largest values. Each segment has one winner for each
// unit, so they cost a product for each segment and not for each row.
#pragma once
#include <span>

#include "core/base/workers.h"

namespace tfcurva {

struct Winners {
  int64_t segments, units;
  const float* gradient;          // [segments, units]
  const int32_t* edges;           // [segments, units]. One that is out of range stands for none.
  std::span<const int32_t> rows;  // Of each edge. They have been checked.
};

// `x` is [rows, inputs], and `out` [inputs, units].
void WinnersKernelGradient(const float* x, int64_t inputs, const Winners& winners, float* out, const Workers& workers);
// `kernel` is [inputs, units], and `out` [num_rows, inputs].
void WinnersInputGradient(const float* kernel, int64_t inputs, const Winners& winners, int64_t num_rows, float* out,
                          const Workers& workers);

}  // namespace tfcurva
