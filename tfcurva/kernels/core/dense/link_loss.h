// The softmax of each pair's own target among its negatives, in one pass each way. Column 0 is the own target's, and
// a score whose label is NaN takes no part.
#pragma once
#include "core/base/workers.h"

namespace tfcurva {

struct LinkScores {
  const float *scores, *labels;
  int64_t rows, width;
};

// Each row's logarithm of the sum of its scores' exponentials, and that less its own score.
void LinkEntropies(const LinkScores& links, const Workers& workers, float* entropies, float* log_sums);

void LinkEntropiesGradient(const LinkScores& links, const float* log_sums, const float* entropy_gradients,
                           const float* log_sum_gradients, const Workers& workers, float* out);

}  // namespace tfcurva
