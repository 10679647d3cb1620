// The gradient that reaches a dense layer's product, made a row at a time, so that it never fills a tensor. Behind a
// relu and dropout three quarters of it are zeros, and passing over those takes half the time of a matrix product.
#pragma once
#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "core/base/vectors.h"

namespace tfcurva {

// Says that the layer's rows were pooled: segment `s` is the sum of `weights[e] * rows[indices[e]]` over its edges.
struct Pooling {
  std::span<const int32_t> indices, offsets;
  std::span<const float> weights;  // Empty for a mean.
};

class GradientRows {
 public:
  // `gradient` has `units` values for each row. It counts only where `gate` is above 0, unless that is null.
  GradientRows(int64_t rows, int64_t units, const float* gradient, const float* gate)
      : rows_(rows), units_(units), gradient_(gradient), gate_(gate) {}
  // Says that `gradient` has a row for each segment instead. Throws if an index or an offset is out of range.
  void ComesThrough(const Pooling& pooling);

  int64_t rows() const { return rows_; }
  int64_t units() const { return units_; }

  void Fill(int64_t row, float* __restrict to) const {
    const int64_t units = units_;
    if (starts_.empty()) {
      std::copy_n(gradient_ + row * units, units, to);
    } else {
      std::fill_n(to, units, 0);
      for (int32_t i = starts_[row]; i < starts_[row + 1]; ++i) {
        const float* __restrict from = gradient_ + sources_[i].segment * units;
        const float weight = sources_[i].weight;
        for (int64_t unit = 0; unit < units; ++unit) to[unit] += weight * from[unit];
      }
    }
    if (gate_ == nullptr) return;
    const float* __restrict gate = gate_ + row * units;
    for (int64_t unit = 0; unit < units; ++unit) {
      to[unit] = std::bit_cast<float>(std::bit_cast<uint32_t>(to[unit]) & -static_cast<uint32_t>(gate[unit] > 0));
    }
  }

  // Where the row's gate lies, or else its gradient: the part of it that comes from memory.
  const float* Bulk(int64_t row) const { return (gate_ ? gate_ : gradient_) + row * units_; }

 private:
  struct Source {
    int32_t segment;
    float weight;
  };

  int64_t rows_, units_;
  const float *gradient_, *gate_;
  std::vector<int32_t> starts_;  // Of each row's sources.
  std::vector<Source> sources_;
};

// Both gradients add up rows of a tile, each times a value of the gradient that is not zero.
inline constexpr int64_t kTileWidth = 64;

struct Term {
  uint32_t place;  // Of its row in the tile, in floats.
  float factor;
};

template <int64_t kLanes>
void AddTerms(const float* tile, const Term* term, const Term* end, float* sums) {
  using Vector = Floats<kLanes>;
  constexpr int64_t kVectors = kTileWidth / kLanes;
  Vector totals[kVectors];
  for (int64_t v = 0; v < kVectors; ++v) totals[v] = reinterpret_cast<const Vector*>(sums)[v];
  for (; term != end; ++term) {
    const Vector* const row = reinterpret_cast<const Vector*>(tile + term->place);
    for (int64_t v = 0; v < kVectors; ++v) totals[v] += row[v] * term->factor;
  }
  for (int64_t v = 0; v < kVectors; ++v) reinterpret_cast<Vector*>(sums)[v] = totals[v];
}

}  // namespace tfcurva
