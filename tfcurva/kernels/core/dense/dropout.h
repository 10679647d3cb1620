// Dropout in one pass. The mask is a function of the key and the position, so the gradient is the same call and
// nothing is stored. TensorFlow's own takes five passes and a slow generator: a sixth of a GraphSAGE step.
#pragma once
#include <bit>

#include "core/base/random.h"
#include "core/base/workers.h"

namespace tfcurva {

// Zeroes each value with probability `rate`, and scales the others by 1 / (1 - rate).
struct Dropout {
  float rate;
  Key key;

  float Scale() const { return 1 / (1 - rate); }
  void Apply(const float* values, int64_t count, float* out, const Workers& workers) const;

  // The positions from `begin` up to `end`. `out` may be `values`.
  void ApplyBetween(const float* values, int64_t begin, int64_t end, float* out) const {
    constexpr int64_t kBlock = 4096;
    const int32_t threshold = rate * 0x1p31;
    const float scale = Scale();
    for (int64_t block = begin / kBlock; block * kBlock < end; ++block) {
      // Each block walks its own odd stride from its own start, through a 32-bit mixer that vectorises.
      const uint64_t state = Derive(key.State(), block);
      const uint32_t start = state, stride = state >> 32 | 1;
      const int32_t first = std::max<int64_t>(begin - block * kBlock, 0);
      const int32_t last = std::min(kBlock, end - block * kBlock);
      const float* const from = values + block * kBlock;
      float* const to = out + block * kBlock;
      for (int32_t i = first; i < last; ++i) {
        uint32_t bits = start + i * stride;
        bits = (bits ^ bits >> 16) * 0x85ebca6b;
        bits = (bits ^ bits >> 13) * 0xc2b2ae35;
        const uint32_t keep = -static_cast<uint32_t>(static_cast<int32_t>(bits >> 1) >= threshold);
        to[i] = std::bit_cast<float>(std::bit_cast<uint32_t>(from[i] * scale) & keep);
      }
    }
  }
};

}  // namespace tfcurva
