#include "core/dense/dense_relu.h"

#include <cstring>

#include "core/dense/panels.h"

namespace tfcurva {
namespace {

constexpr int64_t kStripRows = 8 * kGroupRows;  // A strip of rows stays in the second-level cache.

template <int64_t kLanes>
struct Group {
  static constexpr int64_t kVectors = GroupSums<kLanes>::kVectors, kUnits = GroupSums<kLanes>::kUnits;
  using Vector = Floats<kLanes>;

  // Its results' lines, and its share of the rows a strip on. They arrive while it multiplies.
  static void FetchAhead(const DenseReluJob& job, int64_t row, int64_t unit) {
    if (row + kStripRows + kGroupRows > job.x.rows) return;
    for (int64_t r = row; r < row + kGroupRows; ++r) {
      for (int64_t at = unit; at < unit + kUnits; at += kLineFloats)
        __builtin_prefetch(job.out + r * job.units + at, 1);
      for (const auto& [values, width] : job.x.parts) {
        const int64_t end = width * (unit + kUnits) / job.units;
        for (int64_t at = width * unit / job.units; at < std::min(end, width); at += kLineFloats) {
          __builtin_prefetch(values + (r + kStripRows) * width + at, 0, kSecondLevel);
        }
      }
    }
  }

  // Fills up to kGroupRows rows from `row` on, and up to kUnits units from `unit` on.
  static void Fill(const DenseReluJob& job, const float* weights, int64_t row, int64_t unit) {
    const int64_t rows = std::min(kGroupRows, job.x.rows - row), units = std::min(kUnits, job.units - unit);
    FetchAhead(job, row, unit);
    GroupSums<kLanes> group;
    for (const auto& [values, width] : job.x.parts) {
      group.Add(values + row * width, rows, width, weights);
      weights += width * kPanelUnits;
    }
    const auto& sums = group.sums;
    float results[kGroupRows][kUnits];
#pragma GCC unroll 6
    for (int64_t r = 0; r < kGroupRows; ++r) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < kVectors; ++v) {
        *reinterpret_cast<Vector*>(&results[r][v * kLanes]) = sums[r][v] < 0 ? 0 : sums[r][v];  // NaN stays NaN.
      }
    }
    for (int64_t r = 0; r < rows; ++r) {
      float* const to = job.out + (row + r) * job.units + unit;
      // A size that is known here is copied without a call.
      units == kUnits ? std::memcpy(to, results[r], sizeof results[r])
                      : std::memcpy(to, results[r], units * sizeof *to);
    }
  }
};

template <int64_t kLanes>
void FillStrip(const DenseReluJob& job, const Panels& panels, int64_t begin, int64_t end) {
  for (int64_t unit = 0; unit < job.units; unit += Group<kLanes>::kUnits) {
    const float* const weights = panels.From(unit);
    for (int64_t row = begin; row < end; row += kGroupRows) Group<kLanes>::Fill(job, weights, row, unit);
  }
  if (job.dropout.rate > 0) job.dropout.ApplyBetween(job.out, begin * job.units, end * job.units, job.out);
}

}  // namespace

void DenseRelu(const DenseReluJob& job, const Workers& workers) {
  const Panels panels(job.kernel, job.x.Width(), job.units, job.units, 1);
  const int64_t strips = RoundUp(job.x.rows, kStripRows) / kStripRows;
  const int64_t bytes = job.x.rows * (job.x.Width() + job.units) * sizeof(float);
  workers.Split(strips, bytes, [&](int64_t first, int64_t last) {
    Vectorized([&]<int64_t kLanes>(Lanes<kLanes>) {
      for (int64_t begin = first * kStripRows; begin < last * kStripRows; begin += kStripRows) {
        const int64_t end = std::min(begin + kStripRows, job.x.rows);
        FillStrip<kLanes>(job, panels, begin, end);
      }
    });
  });
}

}  // namespace tfcurva
