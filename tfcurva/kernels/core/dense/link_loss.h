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

// Scores that are yet to be computed: each row's `own`, and then the products of its query with `count` negatives.
struct LinkProducts {
  const float *own, *queries, *negatives;
  const float* labels;  // [rows, 1 + count], or null if all take part.
  int64_t rows, count, width;
};

// The size of `shares` below.
int64_t NumLinkShares(int64_t rows, int64_t count);

// Gives the `log_sums` without ever holding the scores. For the gradients it gives each negative's share of each row's
// softmax, in panels, and `expected`: [rows, width], the negatives summed by those shares.
void LinkLogSums(const LinkProducts& links, const Workers& workers, float* log_sums, float* shares, float* expected);

// `out` is [count, width]: for each negative, the rows of the transposed `by_row`, [width, rows], summed by its shares.
void SumByLinkShares(const float* shares, const float* by_row, int64_t rows, int64_t count, int64_t width,
                     const Workers& workers, float* out);

}  // namespace tfcurva
