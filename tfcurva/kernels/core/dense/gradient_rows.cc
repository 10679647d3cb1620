#include "core/dense/gradient_rows.h"

#include <numeric>

#include "core/base/error.h"

namespace tfcurva {

void GradientRows::ComesThrough(const Pooling& pooling) {
  const auto& [indices, offsets, weights] = pooling;
  const bool fits = !offsets.empty() && offsets.front() >= 0 && offsets.back() <= std::ssize(indices) &&
                    std::ranges::is_sorted(offsets) && (weights.empty() || weights.size() == indices.size());
  if (!fits) Fail(Fault::kArgument, "The offsets or the weights of a pooling do not suit its indices.");
  starts_.assign(rows_ + 1, 0);
  for (int32_t edge = offsets.front(); edge < offsets.back(); ++edge) {
    if (indices[edge] < 0 || indices[edge] >= rows_) Fail(Fault::kArgument, "There is no row ", indices[edge], ".");
    ++starts_[indices[edge] + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  sources_.resize(starts_.back());
  std::vector<int32_t> next = starts_;
  for (int32_t segment = 0; segment + 1 < std::ssize(offsets); ++segment) {
    const int32_t begin = offsets[segment], end = offsets[segment + 1];
    for (int32_t edge = begin; edge < end; ++edge) {
      sources_[next[indices[edge]]++] = {segment, weights.empty() ? 1.0f / (end - begin) : weights[edge]};
    }
  }
}

}  // namespace tfcurva
