// The gradient of a dense layer's kernel. Behind a relu and dropout, three quarters of the incoming gradient are
// zeros, and passing over those takes less than half the time of a matrix product.
#pragma once
#include "core/base/workers.h"

namespace tfcurva {

struct WeightGradientJob {
  int64_t rows, inputs, units;
  const float* x;         // [rows, inputs]
  const float* gradient;  // [rows, units]
  float* out;             // [inputs, units]: the transpose of `x`, times `gradient`.
};

void WeightGradient(const WeightGradientJob& job, const Workers& workers);

}  // namespace tfcurva
