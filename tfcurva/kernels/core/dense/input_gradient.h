// The gradient of a dense layer's inputs.
#pragma once
#include "core/base/workers.h"
#include "core/dense/gradient_rows.h"

namespace tfcurva {

// `kernel` is [inputs, units]. `out` is [rows, inputs]: the gradient, times the kernel's transpose, times `scale`.
void InputGradient(const float* kernel, int64_t inputs, const GradientRows& gradient, float scale, float* out,
                   const Workers& workers);

}  // namespace tfcurva
