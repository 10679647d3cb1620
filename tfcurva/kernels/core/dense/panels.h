// The inner loop of a matrix product: a group of rows, times a few columns that lie side by side.
#pragma once
#include <algorithm>
#include <memory>

#include "core/base/pages.h"
#include "core/base/vectors.h"

namespace tfcurva {

// The sums of a group of rows fill three quarters of the registers.
inline constexpr int64_t kGroupRows = 6, kPanelUnits = 64;

// A matrix of `inputs` rows and `units` columns, as [panel, input, unit within the panel], padded with zeros.
class Panels {
 public:
  // The value of an input and a unit is at `values[input * input_step + unit * unit_step]`.
  Panels(const float* values, int64_t inputs, int64_t units, int64_t input_step, int64_t unit_step)
      : inputs_(inputs), memory_(BufferPool().Allocate(inputs * RoundUp(units, kPanelUnits) * sizeof(float))) {
    float* to = reinterpret_cast<float*>(memory_.get());
    for (int64_t first = 0; first < units; first += kPanelUnits) {
      const int64_t count = std::min(kPanelUnits, units - first);
      for (int64_t input = 0; input < inputs; ++input) {
        const float* const from = values + input * input_step + first * unit_step;
        for (int64_t unit = 0; unit < count; ++unit) *to++ = from[unit * unit_step];
        to = std::fill_n(to, kPanelUnits - count, 0);
      }
    }
  }

  // The first input's value for that unit. Each further input's lies kPanelUnits on.
  const float* From(int64_t unit) const {
    return reinterpret_cast<const float*>(memory_.get()) + RoundDown(unit, kPanelUnits) * inputs_ + unit % kPanelUnits;
  }

 private:
  int64_t inputs_;
  std::shared_ptr<char> memory_;
};

template <int64_t kLanes>
struct GroupSums {
  static constexpr int64_t kVectors = kLanes == 16 ? 4 : 2, kUnits = kVectors * kLanes;
  using Vector = Floats<kLanes>;

  // Adds the products of `count` rows of `width` values with as many inputs. A short group repeats its last row.
  void Add(const float* rows, int64_t count, int64_t width, const float* weights) {
    Add(rows, count, width, width, weights);
  }

  // The same for rows that lie `stride` apart.
  void Add(const float* rows, int64_t count, int64_t width, int64_t stride, const float* weights) {
    const float* values[kGroupRows];
    for (int64_t r = 0; r < kGroupRows; ++r) values[r] = rows + std::min(r, count - 1) * stride;
    for (int64_t input = 0; input < width; ++input, weights += kPanelUnits) {
#pragma GCC unroll 6
      for (int64_t r = 0; r < kGroupRows; ++r) {
#pragma GCC unroll 4
        for (int64_t v = 0; v < kVectors; ++v) {
          sums[r][v] += *reinterpret_cast<const Vector*>(weights + v * kLanes) * values[r][input];
        }
      }
    }
  }

  // Writes all kGroupRows rows of kUnits sums, `stride` apart.
  void Store(float* out, int64_t stride) const {
#pragma GCC unroll 6
    for (int64_t r = 0; r < kGroupRows; ++r) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors; ++v)
        *reinterpret_cast<Floats<kLanes>*>(out + r * stride + v * kLanes) = sums[r][v];
    }
  }

  Vector sums[kGroupRows][kVectors] = {};
};

}  // namespace tfcurva
