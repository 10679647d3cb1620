#include "core/dense/dense_relu.h"

#include <cstring>

#include "core/base/pages.h"

namespace tfcurva {
namespace {

// The sums of a group of rows fill three quarters of the registers. A strip of rows stays in the second-level cache.
constexpr int64_t kGroupRows = 6, kStripRows = 8 * kGroupRows;
constexpr int64_t kPanelUnits = 64;

// The kernel as [panel, input, unit within the panel], padded with zeros.
std::shared_ptr<char> Panels(const DenseReluJob& job) {
  const int64_t inputs = job.x.Width(), padded_units = RoundUp(job.units, kPanelUnits);
  const std::shared_ptr<char> memory = BufferPool().Allocate(inputs * padded_units * sizeof(float));
  float* to = reinterpret_cast<float*>(memory.get());
  for (int64_t first = 0; first < job.units; first += kPanelUnits) {
    const int64_t units = std::min(kPanelUnits, job.units - first);
    for (int64_t input = 0; input < inputs; ++input) {
      to = std::copy_n(job.kernel + input * job.units + first, units, to);
      to = std::fill_n(to, kPanelUnits - units, 0);
    }
  }
  return memory;
}

template <int64_t kLanes>
struct Group {
  static constexpr int64_t kVectors = kLanes == 16 ? 4 : 2, kUnits = kVectors * kLanes;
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
    Vector sums[kGroupRows][kVectors] = {};
    for (const JoinedRows::Part& part : job.x.parts) {
      const float* values[kGroupRows];
      for (int64_t r = 0; r < kGroupRows; ++r) values[r] = part.values + (row + std::min(r, rows - 1)) * part.width;
      for (int64_t input = 0; input < part.width; ++input, weights += kPanelUnits) {
#pragma GCC unroll 6
        for (int64_t r = 0; r < kGroupRows; ++r) {
#pragma GCC unroll 4
          for (int64_t v = 0; v < kVectors; ++v) {
            sums[r][v] += *reinterpret_cast<const Vector*>(weights + v * kLanes) * values[r][input];
          }
        }
      }
    }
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
void FillStrip(const DenseReluJob& job, const float* panels, int64_t begin, int64_t end) {
  const int64_t inputs = job.x.Width();
  for (int64_t unit = 0; unit < job.units; unit += Group<kLanes>::kUnits) {
    const float* const weights = panels + RoundDown(unit, kPanelUnits) * inputs + unit % kPanelUnits;
    for (int64_t row = begin; row < end; row += kGroupRows) Group<kLanes>::Fill(job, weights, row, unit);
  }
  if (job.dropout.rate > 0) job.dropout.ApplyBetween(job.out, begin * job.units, end * job.units, job.out);
}

}  // namespace

void DenseRelu(const DenseReluJob& job, const Workers& workers) {
  const std::shared_ptr<char> panels = Panels(job);
  const int64_t strips = RoundUp(job.x.rows, kStripRows) / kStripRows;
  const int64_t bytes = job.x.rows * (job.x.Width() + job.units) * sizeof(float);
  workers.Split(strips, bytes, [&](int64_t first, int64_t last) {
    Vectorized([&]<int64_t kLanes>(Lanes<kLanes>) {
      for (int64_t begin = first * kStripRows; begin < last * kStripRows; begin += kStripRows) {
        const int64_t end = std::min(begin + kStripRows, job.x.rows);
        FillStrip<kLanes>(job, reinterpret_cast<const float*>(panels.get()), begin, end);
      }
    });
  });
}

}  // namespace tfcurva
