// The gradient of a dense layer's kernel. Behind a relu and dropout, three quarters of the incoming gradient are
// zeros, and passing over those takes less than half the time of a matrix product.
#pragma once
#include "core/base/workers.h"
#include "core/dense/joined_rows.h"

namespace tfcurva {

struct WeightGradientJob {
  JoinedRows x;
  int64_t units;
  const float* gradient;  // [rows, units]
  const float* gate;      // [rows, units]. The gradient counts only where this is above 0. Null lets all through.
  float scale;
  float* out;  // [the width of x, units]: the transpose of `x`, times the gradient, times `scale`.
};

void WeightGradient(const WeightGradientJob& job, const Workers& workers);

}  // namespace tfcurva
