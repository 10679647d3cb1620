#include "core/dense/weight_gradient.h"

#include <bit>
#include <cstring>

#include "core/base/pages.h"

namespace tfcurva {
namespace {

// A tile of `x` stays in the first-level cache, and the sums of one of its rows in the vector registers.
constexpr int64_t kTileRows = 64, kTileInputs = 64;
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
      const int64_t count = is_loose ? 1 : std::min(kTileInputs, width - column);
      (is_loose ? cut.loose : cut.slabs).push_back({values + column, width, count, first_input + column});
      column += count;
    }
    first_input += width;
  }
  return cut;
}

struct Term {
  uint32_t place;  // Of its row in the tile.
  float factor;
};

// Adds up one share of the rows, a tile at a time.
template <int64_t kLanes>
class TileAdder {
 public:
  TileAdder(const WeightGradientJob& job, const Cut& cut, float* sums)
      : job_(job), cut_(cut), sums_(sums), masks_(job.units), terms_(kTileRows * job.units) {}

  void Add(int64_t first, int64_t rows) {
    std::ranges::fill(masks_, 0);
    for (int64_t row = 0; row < rows; ++row) MarkRow(first, row);
    ListTerms(job_.gradient + first * job_.units);
    float* sums = sums_;
    for (const Columns& slab : cut_.slabs) {
      for (int64_t row = 0; row < rows; ++row) {
        std::memcpy(tile_ + row * kTileInputs, slab.values + (first + row) * slab.stride, slab.count * sizeof(float));
      }
      AddTile(sums);
      sums += job_.units * kTileInputs;
    }
  }

 private:
  static constexpr int64_t kVectors = kTileInputs / kLanes;
  using Vector = Floats<kLanes>;

  // Notes which of its gradients count, and adds those to the loose inputs' sums.
  void MarkRow(int64_t first, int64_t row) {
    const int64_t units = job_.units;
    const float* __restrict gradient = job_.gradient + (first + row) * units;
    if (job_.gate) {
      const float* __restrict gate = job_.gate + (first + row) * units;
      float* __restrict gated = gated_.data();
      for (int64_t unit = 0; unit < units; ++unit) {
        const uint32_t is_open = -static_cast<uint32_t>(gate[unit] > 0);
        gated[unit] = std::bit_cast<float>(std::bit_cast<uint32_t>(gradient[unit]) & is_open);
      }
      gradient = gated;
    }
    uint64_t* __restrict masks = masks_.data();
    for (int64_t unit = 0; unit < units; ++unit) masks[unit] |= uint64_t{gradient[unit] != 0} << row;
    float* __restrict sums = sums_ + cut_.slabs.size() * units * kTileInputs;
    for (const Columns& input : cut_.loose) {
      const float value = input.values[(first + row) * input.stride];
      for (int64_t unit = 0; unit < units; ++unit) sums[unit] += (gradient[unit] != 0 ? value : 0) * gradient[unit];
      sums += units;
    }
  }

  // Lists the gradients that count, unit after unit.
  void ListTerms(const float* gradient) {
    Term* term = terms_.data();
    for (int64_t units = job_.units, unit = 0; unit < units; ++unit) {
      for (uint64_t mask = masks_[unit]; mask != 0; mask &= mask - 1) {
        const uint32_t row = std::countr_zero(mask);
        *term++ = {row * static_cast<uint32_t>(kTileInputs), gradient[row * units + unit]};
      }
    }
  }

  void AddTile(float* sums) const {
    const Term* term = terms_.data();
    for (int64_t units = job_.units, unit = 0; unit < units; ++unit) {
      Vector* const stored = reinterpret_cast<Vector*>(sums + unit * kTileInputs);
      Vector totals[kVectors];
      for (int64_t v = 0; v < kVectors; ++v) totals[v] = stored[v];
      for (const Term* const end = term + std::popcount(masks_[unit]); term != end; ++term) {
        const Vector* const row = reinterpret_cast<const Vector*>(tile_ + term->place);
        for (int64_t v = 0; v < kVectors; ++v) totals[v] += row[v] * term->factor;
      }
      for (int64_t v = 0; v < kVectors; ++v) stored[v] = totals[v];
    }
  }

  const WeightGradientJob& job_;
  const Cut& cut_;
  float* const sums_;
  std::vector<uint64_t> masks_;  // For each unit, the tile's rows that count.
  std::vector<Term> terms_;
  std::vector<float> gated_ = std::vector<float>(job_.units);
  alignas(64) float tile_[kTileRows * kTileInputs] = {};
};

void WriteKernel(const WeightGradientJob& job, const Cut& cut, const float* sums) {
  for (const Columns& slab : cut.slabs) {
    for (int64_t input = 0; input < slab.count; ++input) {
      float* const to = job.out + (slab.first_input + input) * job.units;
      for (int64_t unit = 0; unit < job.units; ++unit) to[unit] = sums[unit * kTileInputs + input] * job.scale;
    }
    sums += job.units * kTileInputs;
  }
  for (const Columns& input : cut.loose) {
    float* const to = job.out + input.first_input * job.units;
    for (int64_t unit = 0; unit < job.units; ++unit) to[unit] = *sums++ * job.scale;
  }
}

}  // namespace

void WeightGradient(const WeightGradientJob& job, const Workers& workers) {
  const Cut cut = CutColumns(job.x);
  const int64_t shares = std::clamp<int64_t>(job.x.rows / kRowsPerShare, 1, kMostShares);
  const int64_t size = RoundUp((cut.slabs.size() * kTileInputs + cut.loose.size()) * job.units, kTileInputs);
  const std::shared_ptr<void> memory(std::aligned_alloc(64, (shares * size + 16) * sizeof(float)), std::free);
  if (memory == nullptr) throw std::bad_alloc();
  float* const sums = static_cast<float*>(memory.get());
  workers.Run(shares, [&](int64_t share) {
    std::fill_n(sums + share * size, size, 0);
    Vectorized([&]<int64_t kLanes>(Lanes<kLanes>) {
      TileAdder<kLanes> adder(job, cut, sums + share * size);
      const int64_t end = job.x.rows * (share + 1) / shares;
      for (int64_t first = job.x.rows * share / shares; first < end; first += kTileRows) {
        adder.Add(first, std::min(kTileRows, end - first));
      }
    });
  });
  for (int64_t share = 1; share < shares; ++share) {
    for (int64_t i = 0; i < size; ++i) sums[i] += sums[share * size + i];
  }
  WriteKernel(job, cut, sums);
}

}  // namespace tfcurva
