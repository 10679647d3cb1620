#include "core/dense/link_loss.h"

#include <cmath>
#include <cstring>
#include <vector>

#include "core/dense/panels.h"

namespace tfcurva {
namespace {

// Below this, a share is 0, so that no product that follows meets a denormal number, which is slow.
constexpr float kLeastExponent = -60, kLeftOut = -1e30f;

// For `x` up to 0, to about 1e-6 of the result: a power of 2, times a Taylor series of the rest.
template <class Vector>
Vector ExpOfNegative(Vector x) {
  using Integers = decltype(x < x);
  constexpr float kLog2OfE = 1.44269504f, kLogOf2 = 0.693147181f;
  constexpr int kExponentBias = 127, kFractionBits = 23;
  const Integers is_negligible = x < kLeastExponent;
  x = is_negligible ? Vector{} : x;
  const Integers power = __builtin_convertvector(x * kLog2OfE - 0.5f, Integers);
  const Vector rest = x - __builtin_convertvector(power, Vector) * kLogOf2;
  Vector series = Vector{} + 1.0f / 720;
  for (const float factor : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) series = series * rest + factor;
  return is_negligible ? Vector{} : series * reinterpret_cast<Vector>((power + kExponentBias) << kFractionBits);
}

// Of scores that are padded with kLeftOut, and of one more. It leaves each score's exponential, which is to be
// multiplied by the second result to give its share.
template <int64_t kLanes>
std::pair<float, float> LogSumOfScores(float* scores, int64_t width, float further) {
  using Vector = Floats<kLanes>;
  const auto at = [&](int64_t k) -> Floats<kLanes>& { return *reinterpret_cast<Floats<kLanes>*>(scores + k); };
  Vector highest = Vector{} + further, sums = {};
  for (int64_t k = 0; k < width; k += kLanes) highest = at(k) > highest ? at(k) : highest;
  float largest = highest[0];
  for (int64_t lane = 1; lane < kLanes; ++lane) largest = std::max(largest, highest[lane]);
  for (int64_t k = 0; k < width; k += kLanes) sums += at(k) = ExpOfNegative<Vector>(at(k) - largest);
  float sum = further == kLeftOut ? 0 : std::exp(further - largest);
  for (int64_t lane = 0; lane < kLanes; ++lane) sum += sums[lane];
  return {largest + std::log(sum), 1 / sum};
}

void LeaveOutUnlabelled(const float* scores, const float* __restrict labels, int64_t width, float* kept) {
  for (int64_t k = 0; k < width; ++k) {
    const float score = scores[k];
    kept[k] = labels[k] == labels[k] ? score : kLeftOut;
  }
}

// Calls `body(row, scores, lanes)` with a padded copy of each row, in which what takes no part is kLeftOut.
template <class Body>
void ForEachLinkRow(const LinkScores& links, const Workers& workers, const Body& body) {
  workers.Split(links.rows, 2 * links.rows * links.width * sizeof(float), [&](int64_t begin, int64_t end) {
    std::vector<float> padded(links.width + kLineFloats);
    Vectorized([&](auto lanes) {
      for (int64_t row = begin; row < end; ++row) {
        LeaveOutUnlabelled(links.scores + row * links.width, links.labels + row * links.width, links.width,
                           padded.data());
        std::fill(padded.begin() + links.width, padded.end(), kLeftOut);
        body(row, padded.data(), lanes);
      }
    });
  });
}

// `out` gets whole groups of rows and whole runs of units, so it must be padded to those.
template <int64_t kLanes>
void MultiplyStrip(const float* rows, int64_t count, int64_t inputs, int64_t stride, const Panels& panels,
                   int64_t units, float* out, int64_t out_stride) {
  for (int64_t unit = 0; unit < units; unit += GroupSums<kLanes>::kUnits) {
    for (int64_t row = 0; row < count; row += kGroupRows) {
      GroupSums<kLanes> group;
      group.Add(rows + row * stride, std::min(kGroupRows, count - row), inputs, stride, panels.From(unit));
      group.Store(out + row * out_stride + unit, out_stride);
    }
  }
}

}  // namespace

void LinkEntropies(const LinkScores& links, const Workers& workers, float* entropies, float* log_sums) {
  ForEachLinkRow(links, workers, [&]<int64_t kLanes>(int64_t row, float* scores, Lanes<kLanes>) {
    const float own = scores[0];
    log_sums[row] = LogSumOfScores<kLanes>(scores, links.width, kLeftOut).first;
    entropies[row] = log_sums[row] - own;
  });
}

int64_t NumLinkShares(int64_t rows, int64_t count) { return rows * RoundUp(count, kPanelUnits); }

void LinkLogSums(const LinkProducts& links, const Workers& workers, float* log_sums, float* shares, float* expected) {
  constexpr int64_t kRows = 4 * kGroupRows;
  const int64_t rows = links.rows, count = links.count, width = links.width;
  const int64_t padded = RoundUp(count, kPanelUnits), stride = padded + kLineFloats;
  const int64_t padded_width = RoundUp(width, kPanelUnits);
  const Panels by_negative(links.negatives, width, count, 1, width), by_place(links.negatives, count, width, width, 1);
  workers.Split(RoundUp(rows, kRows) / kRows, rows * padded * sizeof(float), [&](int64_t first, int64_t last) {
    const auto strip = std::make_unique_for_overwrite<float[]>(kRows * (stride + padded_width));
    float* const sums = strip.get() + kRows * stride;
    Vectorized([&]<int64_t kLanes>(Lanes<kLanes>) {
      for (int64_t begin = first * kRows; begin < std::min(last * kRows, rows); begin += kRows) {
        const int64_t size = std::min(kRows, rows - begin);
        MultiplyStrip<kLanes>(links.queries + begin * width, size, width, width, by_negative, count, strip.get(),
                              stride);
        for (int64_t row = begin; row < begin + size; ++row) {
          float* const scores = strip.get() + (row - begin) * stride;
          if (links.labels) LeaveOutUnlabelled(scores, links.labels + row * (1 + count) + 1, count, scores);
          std::fill(scores + count, scores + padded, kLeftOut);
          const auto [log_sum, factor] = LogSumOfScores<kLanes>(scores, padded, links.own[row]);
          log_sums[row] = log_sum;
          for (int64_t unit = 0; unit < padded; unit += kPanelUnits) {
            float* __restrict const to = shares + unit * rows + row * kPanelUnits;
            for (int64_t k = 0; k < kPanelUnits; ++k) to[k] = scores[unit + k] *= factor;
          }
        }
        MultiplyStrip<kLanes>(strip.get(), size, count, stride, by_place, width, sums, padded_width);
        for (int64_t row = 0; row < size; ++row)
          std::copy_n(sums + row * padded_width, width, expected + (begin + row) * width);
      }
    });
  });
}

void SumByLinkShares(const float* shares, const float* by_row, int64_t rows, int64_t count, int64_t width,
                     const Workers& workers, float* out) {
  const int64_t panels = RoundUp(count, kPanelUnits) / kPanelUnits;
  workers.Split(panels, NumLinkShares(rows, count) * sizeof(float), [&](int64_t first, int64_t last) {
    Vectorized([&]<int64_t kLanes>(Lanes<kLanes>) {
      constexpr int64_t kUnits = GroupSums<kLanes>::kUnits;
      for (int64_t unit = first * kPanelUnits; unit < std::min(last * kPanelUnits, count); unit += kUnits) {
        for (int64_t place = 0; place < width; place += kGroupRows) {
          const int64_t places = std::min(kGroupRows, width - place);
          GroupSums<kLanes> group;
          group.Add(by_row + place * rows, places, rows,
                    shares + RoundDown(unit, kPanelUnits) * rows + unit % kPanelUnits);
          float sums[kGroupRows][kUnits];
          group.Store(sums[0], kUnits);
          for (int64_t k = 0; k < std::min(kUnits, count - unit); ++k) {
            for (int64_t r = 0; r < places; ++r) out[(unit + k) * width + place + r] = sums[r][k];
          }
        }
      }
    });
  });
}

void LinkEntropiesGradient(const LinkScores& links, const float* log_sums, const float* entropy_gradients,
                           const float* log_sum_gradients, const Workers& workers, float* out) {
  ForEachLinkRow(links, workers, [&]<int64_t kLanes>(int64_t row, float* scores, Lanes<kLanes>) {
    const float factor = entropy_gradients[row] + log_sum_gradients[row];
    for (int64_t k = 0; k < links.width; k += kLanes) {
      Floats<kLanes>& some = *reinterpret_cast<Floats<kLanes>*>(scores + k);
      some = factor * ExpOfNegative(some - log_sums[row]);
    }
    scores[0] -= entropy_gradients[row];
    std::memcpy(out + row * links.width, scores, links.width * sizeof(float));
  });
}

}  // namespace tfcurva
