// Rows of 8-bit codes. Column `c` stands for `code * steps[c] + centres[c]`. The `wide` columns would lose too much
// that way, so their codes are unused, and their float32 values follow the codes in that order.
#pragma once
#include <algorithm>
#include <span>
#include <vector>

#include "core/base/dtype.h"
#include "core/base/record.h"

namespace tfcurva {

struct Rounding {
  // Of a `column` record. Throws unless it suits rows of that width.
  static Rounding Parse(const Record& column);

  uint64_t width() const { return steps.size(); }
  uint64_t RowBytes() const { return width() + wide.size() * sizeof(float); }

  // Writes the `count` columns from `first` on.
  template <class T>
  void Decode(const char* __restrict row, uint64_t first, uint64_t count, T* __restrict to) const {
    const float* __restrict step = steps.data() + first;
    const float* __restrict centre = centres.data() + first;
    for (uint64_t i = 0; i < count; ++i) to[i] = static_cast<int8_t>(row[first + i]) * step[i] + centre[i];
    for (size_t i = 0; i < wide.size(); ++i) {
      const uint64_t place = wide[i] - first;
      if (place < count) to[place] = Load<float>(row + width() + i * sizeof(float));
    }
  }

  // What encoding has cost each column so far.
  struct Losses {
    double* squared_errors;  // Of the values that were not clipped.
    int64_t* clipped;
  };
  void Encode(const float* values, uint64_t rows, char* out, Losses losses) const;

  std::vector<float> steps, centres;
  std::vector<int64_t> wide;
};

}  // namespace tfcurva
