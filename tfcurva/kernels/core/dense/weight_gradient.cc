#include "core/dense/weight_gradient.h"

#include <bit>

#include "core/base/pages.h"

namespace tfcurva {
namespace {

// A tile of `x` stays in the first-level cache, and the sums of one of its rows in the vector registers.
constexpr int64_t kTileRows = 64;
// The rows are cut by their number alone, so that the order of each sum does not depend on the threads.
constexpr int64_t kRowsPerShare = 1024, kMostShares = 8;
// So few inputs beyond a part's last full slab, such as a column of ones for a bias, are not worth a slab's pass.
constexpr int64_t kMostLooseInputs = 4;

// Some adjacent columns of one part of `x`.
struct Columns {
  const float* values;
  int64_t stride, count;
  int64_t first_input;
};

// Sums lie as [slab, unit, input within the slab], and then as [loose input, unit].
struct Cut {
  std::vector<Columns> slabs, loose;
};

Cut CutColumns(const JoinedRows& x) {
  Cut cut;
  int64_t first_input = 0;
  for (const auto& [values, width] : x.parts) {
    for (int64_t column = 0; column < width;) {
      const bool is_loose = width - column <= kMostLooseInputs;
      const int64_t count = is_loose ? 1 : std::min(kTileWidth, width - column);
      (is_loose ? cut.loose : cut.slabs).push_back({values + column, width, count, first_input + column});
      column += count;
    }
    first_input += width;
  }
  return cut;
}

// Adds up one share of the rows, a tile at a time.
template <int64_t kLanes>
class TileAdder {
 public:
  TileAdder(const Cut& cut, const GradientRows& gradient, float* sums)
      : cut_(cut),
        gradient_(gradient),
        units_(gradient.units()),
        sums_(sums),
        masks_(units_),
        values_(kTileRows * (units_ + kLineFloats)),
        terms_(kTileRows * units_) {}

  void Add(int64_t first, int64_t rows) {
    std::ranges::fill(masks_, 0);
    for (int64_t row = 0; row < rows; ++row) MarkRow(first, row);
    ListTerms();
    float* sums = sums_;
    for (const Columns& slab : cut_.slabs) {
      for (int64_t row = 0; row < rows; ++row) {
        const float* const from = slab.values + (first + row) * slab.stride;
        for (int64_t input = 0; input < slab.count; ++input) tile_[row * kTileWidth + input] = from[input];
      }
      AddTile(slab, std::min(first + kTileRows, gradient_.rows() - rows), rows, sums);
      sums += units_ * kTileWidth;
    }
  }

 private:
  // The padding keeps a column of the tile from falling into one set of the cache.
  float* ValuesOf(int64_t row) { return values_.data() + row * (units_ + kLineFloats); }

  // Notes which of its gradients count, and adds those to the loose inputs' sums.
  void MarkRow(int64_t first, int64_t row) {
    const int64_t units = units_;
    gradient_.Fill(first + row, ValuesOf(row));
    const float* __restrict values = ValuesOf(row);
    uint64_t* __restrict masks = masks_.data();
    for (int64_t unit = 0; unit < units; ++unit) masks[unit] |= uint64_t{values[unit] != 0} << row;
    float* __restrict sums = sums_ + cut_.slabs.size() * units * kTileWidth;
    for (const Columns& input : cut_.loose) {
      const float value = input.values[(first + row) * input.stride];
      for (int64_t unit = 0; unit < units; ++unit) sums[unit] += (values[unit] != 0 ? value : 0) * values[unit];
      sums += units;
    }
  }

  // Lists the gradients that count, unit after unit.
  void ListTerms() {
    Term* term = terms_.data();
    const float* const values = ValuesOf(0);
    const int64_t stride = ValuesOf(1) - values;
    for (int64_t units = units_, unit = 0; unit < units; ++unit) {
      for (uint64_t mask = masks_[unit]; mask != 0; mask &= mask - 1) {
        const uint32_t row = std::countr_zero(mask);
        *term++ = {row * static_cast<uint32_t>(kTileWidth), values[row * stride + unit]};
      }
    }
  }

  // Meanwhile it fetches the same columns of the `rows` from `next` on, a line for each unit.
  void AddTile(const Columns& slab, int64_t next, int64_t rows, float* sums) const {
    constexpr int64_t kLinesPerRow = kTileWidth / kLineFloats;
    const int64_t gate_column = (&slab - cut_.slabs.data()) * kTileWidth % units_;
    const Term* term = terms_.data();
    for (int64_t units = units_, unit = 0; unit < units; ++unit) {
      const int64_t row = next + std::min(unit / kLinesPerRow, rows - 1), column = unit % kLinesPerRow * kLineFloats;
      __builtin_prefetch(slab.values + row * slab.stride + column, 0, kSecondLevel);
      __builtin_prefetch(gradient_.Bulk(row) + gate_column + column, 0, kSecondLevel);
      const Term* const end = term + std::popcount(masks_[unit]);
      AddTerms<kLanes>(tile_, term, end, sums + unit * kTileWidth);
      term = end;
    }
  }

  const Cut& cut_;
  const GradientRows& gradient_;
  const int64_t units_;
  float* const sums_;
  std::vector<uint64_t> masks_;  // For each unit, the tile's rows that count.
  std::vector<float> values_;
  std::vector<Term> terms_;
  alignas(64) float tile_[kTileRows * kTileWidth] = {};
};

void WriteKernel(const Cut& cut, const float* sums, int64_t units, float scale, float* out) {
  for (const Columns& slab : cut.slabs) {
    for (int64_t input = 0; input < slab.count; ++input) {
      float* const to = out + (slab.first_input + input) * units;
      for (int64_t unit = 0; unit < units; ++unit) to[unit] = sums[unit * kTileWidth + input] * scale;
    }
    sums += units * kTileWidth;
  }
  for (const Columns& input : cut.loose) {
    float* const to = out + input.first_input * units;
    for (int64_t unit = 0; unit < units; ++unit) to[unit] = *sums++ * scale;
  }
}

}  // namespace

void WeightGradient(const JoinedRows& x, const GradientRows& gradient, float scale, float* out,
                    const Workers& workers) {
  const int64_t units = gradient.units();
  if (units == 0) return;
  const Cut cut = CutColumns(x);
  const int64_t shares = std::clamp<int64_t>(x.rows / kRowsPerShare, 1, kMostShares);
  const int64_t size = RoundUp((cut.slabs.size() * kTileWidth + cut.loose.size()) * units, kTileWidth);
  const std::shared_ptr<void> memory(std::aligned_alloc(64, (shares * size + 16) * sizeof(float)), std::free);
  if (memory == nullptr) throw std::bad_alloc();
  float* const sums = static_cast<float*>(memory.get());
  workers.Run(shares, [&](int64_t share) {
    std::fill_n(sums + share * size, size, 0);
    Vectorized([&]<int64_t kLanes>(Lanes<kLanes>) {
      TileAdder<kLanes> adder(cut, gradient, sums + share * size);
      const int64_t end = x.rows * (share + 1) / shares;
      for (int64_t first = x.rows * share / shares; first < end; first += kTileRows) {
        adder.Add(first, std::min(kTileRows, end - first));
      }
    });
  });
  for (int64_t share = 1; share < shares; ++share) {
    for (int64_t i = 0; i < size; ++i) sums[i] += sums[share * size + i];
  }
  WriteKernel(cut, sums, units, scale, out);
}

}  // namespace tfcurva
