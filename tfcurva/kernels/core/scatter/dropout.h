// Dropout in one pass. The mask is a function of the key and the position, so the gradient is the same call and
// nothing is stored. TensorFlow's own takes five passes and a slow generator: a sixth of a GraphSAGE step.
#pragma once
#include "core/base/random.h"
#include "core/base/workers.h"

namespace tfcurva {

// Zeroes each value with probability `rate`, and scales the others by 1 / (1 - rate).
void Dropout(const float* values, int64_t count, float rate, Key key, float* out, const Workers& workers);

}  // namespace tfcurva
