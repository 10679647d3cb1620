#include "core/dense/winners.h"

#include <vector>

namespace tfcurva {
namespace {

// The rows of a group of segments stay in the cache while each unit adds up its winners in the vector registers.
constexpr int64_t kGroupSegments = 16, kSlabInputs = 64;
// The segments are cut by their number alone, so that the order of each sum does not depend on the threads.
constexpr int64_t kSegmentsPerShare = 256, kMostSegmentShares = 8;

bool HasWinner(const Winners& winners, int64_t at) {
  return (winners.gradient[at] != 0) & (static_cast<uint32_t>(winners.edges[at]) < winners.rows.size());
}

template <int64_t kLanes>
void AddRows(const float* const* rows, const float* factors, int64_t count, int64_t inputs, float* sums) {
  using Vector = Floats<kLanes>;
  constexpr int64_t kVectors = kSlabInputs / kLanes;
  int64_t input = 0;
  for (; input + kSlabInputs <= inputs; input += kSlabInputs) {
    Vector totals[kVectors];
    for (int64_t v = 0; v < kVectors; ++v) totals[v] = reinterpret_cast<const Vector*>(sums + input)[v];
    for (int64_t i = 0; i < count; ++i) {
      const Vector* const row = reinterpret_cast<const Vector*>(rows[i] + input);
      for (int64_t v = 0; v < kVectors; ++v) totals[v] += row[v] * factors[i];
    }
    for (int64_t v = 0; v < kVectors; ++v) reinterpret_cast<Vector*>(sums + input)[v] = totals[v];
  }
  for (int64_t i = 0; input < inputs && i < count; ++i) {
    for (int64_t rest = input; rest < inputs; ++rest) sums[rest] += rows[i][rest] * factors[i];
  }
}

// `sums` is [units, inputs].
template <int64_t kLanes>
void AddGroup(const float* x, int64_t inputs, const Winners& winners, int64_t first, int64_t end, float* sums) {
  for (int64_t unit = 0; unit < winners.units; ++unit) {
    const float* rows[kGroupSegments];
    float factors[kGroupSegments];
    int64_t count = 0;
    for (int64_t at = first * winners.units + unit; at < end * winners.units; at += winners.units) {
      const bool counts = HasWinner(winners, at);
      rows[count] = x + winners.rows[counts ? winners.edges[at] : 0] * inputs;
      factors[count] = winners.gradient[at];
      count += counts;
    }
    AddRows<kLanes>(rows, factors, count, inputs, sums + unit * inputs);
  }
}

}  // namespace

void WinnersKernelGradient(const float* x, int64_t inputs, const Winners& winners, float* out, const Workers& workers) {
  const int64_t segments = winners.rows.empty() ? 0 : winners.segments, size = winners.units * inputs;
  const int64_t shares = std::clamp<int64_t>(segments / kSegmentsPerShare, 1, kMostSegmentShares);
  std::vector<float> sums(shares * size);
  workers.Run(shares, [&](int64_t share) {
    Vectorized([&]<int64_t kLanes>(Lanes<kLanes>) {
      const int64_t end = segments * (share + 1) / shares;
      for (int64_t first = segments * share / shares; first < end; first += kGroupSegments) {
        AddGroup<kLanes>(x, inputs, winners, first, std::min(first + kGroupSegments, end), sums.data() + share * size);
      }
    });
  });
  for (int64_t share = 1; share < shares; ++share) {
    for (int64_t i = 0; i < size; ++i) sums[i] += sums[share * size + i];
  }
  for (int64_t input = 0; input < inputs; ++input) {
    for (int64_t unit = 0; unit < winners.units; ++unit) *out++ = sums[unit * inputs + input];
  }
}

// Segments may share a row, so each task owns some of the inputs.
void WinnersInputGradient(const float* kernel, int64_t inputs, const Winners& winners, int64_t num_rows, float* out,
                          const Workers& workers) {
  const int64_t slabs = (inputs + kSlabInputs - 1) / kSlabInputs;
  const int64_t tasks = std::min(slabs, workers.ThreadsFor(num_rows * inputs * sizeof(float)));
  workers.Run(tasks, [&](int64_t task) {
    const int64_t first = slabs * task / tasks * kSlabInputs;
    const int64_t count = std::min(slabs * (task + 1) / tasks * kSlabInputs, inputs) - first;
    std::vector<float> by_unit(winners.units * count);
    for (int64_t unit = 0; unit < winners.units; ++unit) {
      for (int64_t i = 0; i < count; ++i) by_unit[unit * count + i] = kernel[(first + i) * winners.units + unit];
    }
    Vectorized([&] {
      for (int64_t row = 0; row < num_rows; ++row) std::fill_n(out + row * inputs + first, count, 0);
      for (int64_t segment = 0, at = 0; segment < winners.segments; ++segment) {
        for (int64_t unit = 0; unit < winners.units; ++unit, ++at) {
          if (!HasWinner(winners, at)) continue;
          float* __restrict to = out + winners.rows[winners.edges[at]] * inputs + first;
          const float* __restrict from = by_unit.data() + unit * count, factor = winners.gradient[at];
          for (int64_t i = 0; i < count; ++i) to[i] += factor * from[i];
        }
      }
    });
  });
}

}  // namespace tfcurva
