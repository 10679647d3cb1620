#include "core/base/rounding.h"

#include <bit>
#include <utility>

#include "core/base/error.h"
#include "core/base/vectors.h"

namespace tfcurva {
namespace {

constexpr float kLowestCode = INT8_MIN, kHighestCode = INT8_MAX;
// Adding this and taking it away again rounds a small float to the nearest integer, in a way that vectorises.
constexpr float kRounder = 0x1.8p23f;
// Sums of so many rows keep their precision in float32.
constexpr uint64_t kRowsPerSum = 256;

void EncodeRow(const Rounding& rounding, const float* __restrict values, const float* __restrict inverses,
               int8_t* __restrict codes, float* __restrict squares, int32_t* __restrict clipped) {
  const float* __restrict steps = rounding.steps.data();
  const float* __restrict centres = rounding.centres.data();
  for (uint64_t width = rounding.width(), i = 0; i < width; ++i) {
    const float nearest = (values[i] - centres[i]) * inverses[i] + kRounder - kRounder;
    const float floored = nearest > kLowestCode ? nearest : kLowestCode;  // Also where a wide column gives NaN.
    const float code = floored < kHighestCode ? floored : kHighestCode;
    const float error = (values[i] - (code * steps[i] + centres[i])) * inverses[i];
    const int32_t is_clipped = code != nearest;
    codes[i] = static_cast<int32_t>(code);
    squares[i] += std::bit_cast<float>(std::bit_cast<int32_t>(error * error) & (is_clipped - 1));
    clipped[i] += is_clipped;
  }
}

}  // namespace

Rounding Rounding::Parse(const Record& column) {
  const std::vector<double> steps = column.Numbers("step"), centres = column.Numbers("centre");
  const Rounding rounding{{steps.begin(), steps.end()}, {centres.begin(), centres.end()}, column.Integers("wide")};
  const uint64_t width = column.Count("width");
  if (steps.size() != width || centres.size() != width ||
      std::ranges::any_of(rounding.wide, [&](uint64_t place) { return place >= width; })) {
    Fail(Fault::kStore, "The scales of ", column.Text("file"), " do not suit its width. Import the store again.");
  }
  return rounding;
}

void Rounding::Encode(const float* values, uint64_t rows, char* out, Losses losses) const {
  std::vector<float> inverses(width()), squares(width());
  std::vector<int32_t> clipped(width());
  for (uint64_t i = 0; i < width(); ++i) inverses[i] = steps[i] > 0 ? 1 / steps[i] : 0;
  for (uint64_t first = 0; first < rows; first += kRowsPerSum) {
    Vectorized([&] {
      for (uint64_t row = first; row < std::min(first + kRowsPerSum, rows); ++row) {
        const float* const from = values + row * width();
        char* const to = out + row * RowBytes();
        EncodeRow(*this, from, inverses.data(), reinterpret_cast<int8_t*>(to), squares.data(), clipped.data());
        for (size_t i = 0; i < wide.size(); ++i) {
          std::memcpy(to + width() + i * sizeof(float), from + wide[i], sizeof(float));
        }
      }
    });
    for (uint64_t i = 0; i < width(); ++i) {
      const double square = std::exchange(squares[i], 0);
      const int32_t count = std::exchange(clipped[i], 0);
      if (steps[i] == 0) continue;
      losses.squared_errors[i] += square * steps[i] * steps[i];
      losses.clipped[i] += count;
    }
  }
}

}  // namespace tfcurva
