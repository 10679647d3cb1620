#include "core/scatter/dropout.h"

namespace tfcurva {

void Dropout(const float* values, int64_t count, float rate, Key key, float* out, const Workers& workers) {
  constexpr int64_t kBlock = 4096;
  const int32_t threshold = rate * 0x1p31;
  const float scale = 1 / (1 - rate);
  workers.Split((count + kBlock - 1) / kBlock, count * sizeof(float), [&](int64_t first, int64_t last) {
    Vectorized([&] {
      for (int64_t block = first; block < last; ++block) {
        // Each block walks its own odd stride from its own start, through a 32-bit mixer that vectorises.
        const uint64_t state = Derive(key.State(), block);
        const uint32_t start = state, stride = state >> 32 | 1, size = std::min(kBlock, count - block * kBlock);
        const float* __restrict from = values + block * kBlock;
        float* __restrict to = out + block * kBlock;
        for (uint32_t i = 0; i < size; ++i) {
          uint32_t bits = start + i * stride;
          bits = (bits ^ bits >> 16) * 0x85ebca6b;
          bits = (bits ^ bits >> 13) * 0xc2b2ae35;
          const uint32_t keep = -static_cast<uint32_t>(static_cast<int32_t>(bits >> 1) >= threshold);
          to[i] = std::bit_cast<float>(std::bit_cast<uint32_t>(from[i] * scale) & keep);
        }
      }
    });
  });
}

}  // namespace tfcurva
