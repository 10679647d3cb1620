#include "core/dense/link_loss.h"

#include <cmath>
#include <cstring>
#include <vector>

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

// Calls `body(row, scores, lanes)` with a padded copy of each row, in which what takes no part is kLeftOut.
template <class Body>
void ForEachLinkRow(const LinkScores& links, const Workers& workers, const Body& body) {
  workers.Split(links.rows, 2 * links.rows * links.width * sizeof(float), [&](int64_t begin, int64_t end) {
    std::vector<float> padded(links.width + kLineFloats, kLeftOut);
    Vectorized([&](auto lanes) {
      for (int64_t row = begin; row < end; ++row) {
        const float* __restrict scores = links.scores + row * links.width, * __restrict labels =
                                                                               links.labels + row * links.width;
        float* __restrict kept = padded.data();
        for (int64_t k = 0; k < links.width; ++k) {
          const float score = scores[k];
          kept[k] = labels[k] == labels[k] ? score : kLeftOut;
        }
        std::fill(padded.begin() + links.width, padded.end(), kLeftOut);
        body(row, padded.data(), lanes);
      }
    });
  });
}

}  // namespace

void LinkEntropies(const LinkScores& links, const Workers& workers, float* entropies, float* log_sums) {
  ForEachLinkRow(links, workers, [&]<int64_t kLanes>(int64_t row, float* scores, Lanes<kLanes>) {
    using Vector = Floats<kLanes>;
    const auto at = [&](int64_t k) { return *reinterpret_cast<const Vector*>(scores + k); };
    Vector highest = at(0), sums = {};
    for (int64_t k = kLanes; k < links.width; k += kLanes) highest = at(k) > highest ? at(k) : highest;
    float largest = highest[0], sum = 0;
    for (int64_t lane = 1; lane < kLanes; ++lane) largest = std::max(largest, highest[lane]);
    for (int64_t k = 0; k < links.width; k += kLanes) sums += ExpOfNegative(at(k) - largest);
    for (int64_t lane = 0; lane < kLanes; ++lane) sum += sums[lane];
    log_sums[row] = largest + std::log(sum);
    entropies[row] = log_sums[row] - scores[0];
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
