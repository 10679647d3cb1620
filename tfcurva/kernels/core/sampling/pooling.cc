#include "core/sampling/pooling.h"

namespace tfcurva {
namespace {

constexpr uint64_t kPrefetchedBytes = 8 * kKiB, kMostPrefetchedRowBytes = 512;

void AddRow(const float* __restrict values, float weight, uint64_t width, float* __restrict sums) {
  for (uint64_t i = 0; i < width; ++i) sums[i] += weight * values[i];
}

}  // namespace

void PoolRows(const FeatureSource& source, const Sample::Hop& hop, std::span<const char* const> rows, char* out) {
  const uint64_t width = source.PlacedWidth();
  const uint64_t row_bytes = std::clamp<uint64_t>(source.StoredBytes(), 64, kMostPrefetchedRowBytes);
  const size_t distance = kPrefetchedBytes / row_bytes;
  std::vector<float> decoded(width);
  Vectorized([&] {
    for (size_t target = 0; target + 1 < hop.offsets.size(); ++target) {
      float* const sums = reinterpret_cast<float*>(out + target * source.out_row_bytes + source.out_offset);
      std::fill_n(sums, width, 0);
      const size_t begin = hop.offsets[target], end = hop.offsets[target + 1];
      const float even_share = 1.0f / std::max<size_t>(end - begin, 1);
      for (size_t edge = begin; edge < end; ++edge) {
        const char* const soon = rows[std::min(edge + distance, rows.size() - 1)];
        for (uint64_t line = 0; line < row_bytes; line += 64) __builtin_prefetch(soon + line, 0, kSecondLevel);
        const float share = hop.shares.empty() ? even_share : hop.shares[edge];
        AddRow(source.AsFloats(rows[edge], decoded.data()), share, width, sums);
      }
    }
  });
}

}  // namespace tfcurva
