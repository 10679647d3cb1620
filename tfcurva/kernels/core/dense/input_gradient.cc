#include "core/dense/input_gradient.h"

#include "core/base/pages.h"

namespace tfcurva {
namespace {

// So many rows share each pass over a tile of the kernel, which has as many units as it has inputs.
constexpr int64_t kGatheredRows = 32, kTileUnits = kTileWidth;

// The scaled kernel as [slab of inputs, unit, input within the slab], padded with zeros.
std::shared_ptr<char> Slabs(const float* kernel, int64_t inputs, int64_t units, float scale) {
  const int64_t size = RoundUp(inputs, kTileWidth) * units;
  const std::shared_ptr<char> memory = BufferPool().Allocate(size * sizeof(float));
  float* const slabs = reinterpret_cast<float*>(memory.get());
  std::fill_n(slabs, size, 0);
  for (int64_t input = 0; input < inputs; ++input) {
    float* const column = slabs + RoundDown(input, kTileWidth) * units + input % kTileWidth;
    for (int64_t unit = 0; unit < units; ++unit) column[unit * kTileWidth] = kernel[input * units + unit] * scale;
  }
  return memory;
}

// The terms of a group of rows, by row and then by tile.
class GroupTerms {
 public:
  explicit GroupTerms(int64_t units)
      : tiles_(RoundUp(units, kTileUnits) / kTileUnits),
        values_(tiles_ * kTileUnits),
        terms_(kGatheredRows * units),
        starts_(kGatheredRows * tiles_ + 1) {}

  void List(const GradientRows& gradient, int64_t first, int64_t rows) {
    Term* term = terms_.data();
    for (int64_t row = 0; row < rows; ++row) {
      gradient.Fill(first + row, values_.data());
      for (int64_t tile = 0; tile < tiles_; ++tile) {
        const float* const values = values_.data() + tile * kTileUnits;
        uint64_t mask = 0;
        for (uint64_t unit = 0; unit < kTileUnits; ++unit) mask |= uint64_t{values[unit] != 0} << unit;
        for (; mask != 0; mask &= mask - 1) {
          const int64_t unit = std::countr_zero(mask);
          *term++ = {static_cast<uint32_t>((tile * kTileUnits + unit) * kTileWidth), values[unit]};
        }
        starts_[row * tiles_ + tile + 1] = term - terms_.data();
      }
    }
  }

  // `sums` is [row, input within the slab].
  template <int64_t kLanes>
  void Add(const float* slab, int64_t rows, float* sums) const {
    for (int64_t tile = 0; tile < tiles_; ++tile) {
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t* const start = &starts_[row * tiles_ + tile];
        AddTerms<kLanes>(slab, terms_.data() + start[0], terms_.data() + start[1], sums + row * kTileWidth);
      }
    }
  }

 private:
  const int64_t tiles_;
  std::vector<float> values_;
  std::vector<Term> terms_;
  std::vector<int64_t> starts_;
};

}  // namespace

void InputGradient(const float* kernel, int64_t inputs, const GradientRows& gradient, float scale, float* out,
                   const Workers& workers) {
  const int64_t units = gradient.units();
  const std::shared_ptr<char> memory = Slabs(kernel, inputs, units, scale);
  const float* const slabs = reinterpret_cast<const float*>(memory.get());
  workers.Split(gradient.rows(), gradient.rows() * (inputs + units) * sizeof(float), [&](int64_t begin, int64_t end) {
    GroupTerms terms(units);
    Vectorized([&]<int64_t kLanes>(Lanes<kLanes>) {
      for (int64_t first = begin; first < end; first += kGatheredRows) {
        const int64_t rows = std::min(kGatheredRows, end - first);
        terms.List(gradient, first, rows);
        for (int64_t input = 0; input < inputs; input += kTileWidth) {
          alignas(64) float sums[kGatheredRows * kTileWidth] = {};
          terms.Add<kLanes>(slabs + input * units, rows, sums);
          const int64_t count = std::min(kTileWidth, inputs - input);
          for (int64_t row = 0; row < rows; ++row) {
            std::copy_n(sums + row * kTileWidth, count, out + (first + row) * inputs + input);
          }
        }
      }
    });
  });
}

}  // namespace tfcurva
