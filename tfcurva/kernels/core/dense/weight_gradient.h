// The gradient of a dense layer's kernel.
#pragma once
#include "core/base/workers.h"
#include "core/dense/gradient_rows.h"
#include "core/dense/joined_rows.h"

namespace tfcurva {

// `out` is [the width of x, units]: the transpose of `x`, times the gradient, times `scale`.
void WeightGradient(const JoinedRows& x, const GradientRows& gradient, float scale, float* out, const Workers& workers);

}  // namespace tfcurva
