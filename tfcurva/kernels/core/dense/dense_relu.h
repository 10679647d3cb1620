// A hidden layer in one pass over its output: the product, the relu and the next layer's dropout.
#pragma once
#include "core/dense/dropout.h"
#include "core/dense/joined_rows.h"

namespace tfcurva {

struct DenseReluJob {
  JoinedRows x;
  int64_t units;
  const float* kernel;  // [the width of x, units]
  Dropout dropout;
  float* out;  // [rows, units]: dropout(relu(x @ kernel))
};

void DenseRelu(const DenseReluJob& job, const Workers& workers);

}  // namespace tfcurva
