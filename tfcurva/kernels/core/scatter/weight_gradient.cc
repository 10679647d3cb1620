#include "core/scatter/weight_gradient.h"

#include <bit>
#include <cstring>
#include <vector>

#include "core/base/pages.h"

namespace tfcurva {
namespace {

// A tile of `x` stays in the first-level cache, and one of its rows fills half of the vector registers.
constexpr int64_t kTileRows = 64, kTileInputs = 64, kVectorLanes = 8, kVectors = kTileInputs / kVectorLanes;
// The rows are cut by their number alone, so that the order of each sum does not depend on the threads.
constexpr int64_t kRowsPerPart = 1024, kMostParts = 8;
// So few inputs beyond the last full slab, such as a column of ones for a bias, are not worth a slab's pass.
constexpr int64_t kMostLooseInputs = 4;
using Vector [[gnu::vector_size(4 * kVectorLanes), gnu::aligned(4), gnu::may_alias]] = float;

struct Term {
  uint32_t place;  // Of its row in the tile.
  float factor;
};

// Lists each unit's gradients that are not zero, unit after unit.
void ListTerms(const float* gradient, int64_t rows, int64_t units, uint64_t* __restrict masks, Term* terms) {
  std::fill_n(masks, units, 0);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t unit = 0; unit < units; ++unit) masks[unit] |= uint64_t{gradient[row * units + unit] != 0} << row;
  }
  for (int64_t unit = 0; unit < units; ++unit) {
    for (uint64_t mask = masks[unit]; mask != 0; mask &= mask - 1) {
      const uint32_t row = std::countr_zero(mask);
      *terms++ = {row * static_cast<uint32_t>(kTileInputs), gradient[row * units + unit]};
    }
  }
}

void AddTile(const float* tile, const uint64_t* masks, const Term* term, int64_t units, float* sums) {
  for (int64_t unit = 0; unit < units; ++unit) {
    Vector* const stored = reinterpret_cast<Vector*>(sums + unit * kTileInputs);
    Vector totals[kVectors];
    for (int64_t v = 0; v < kVectors; ++v) totals[v] = stored[v];
    for (const Term* const end = term + std::popcount(masks[unit]); term != end; ++term) {
      const Vector* const row = reinterpret_cast<const Vector*>(tile + term->place);
      for (int64_t v = 0; v < kVectors; ++v) totals[v] += row[v] * term->factor;
    }
    for (int64_t v = 0; v < kVectors; ++v) stored[v] = totals[v];
  }
}

// `sums` is [input, unit], for the last `inputs` of each row.
void AddLooseInputs(const WeightGradientJob& job, int64_t begin, int64_t end, int64_t inputs, float* __restrict sums) {
  for (int64_t row = begin; row < end; ++row) {
    const float* const values = job.x + (row + 1) * job.inputs - inputs;
    const float* const factors = job.gradient + row * job.units;
    for (int64_t input = 0; input < inputs; ++input) {
      const float value = values[input];
      float* const totals = sums + input * job.units;
      for (int64_t unit = 0; unit < job.units; ++unit) totals[unit] += (factors[unit] != 0 ? value : 0) * factors[unit];
    }
  }
}

// `sums` is [slab of inputs, unit, input within the slab].
void AddRows(const WeightGradientJob& job, int64_t begin, int64_t end, float* sums) {
  std::vector<uint64_t> masks(job.units);
  std::vector<Term> terms(kTileRows * job.units);
  alignas(64) float tile[kTileRows * kTileInputs] = {};
  const int64_t beyond_slabs = job.inputs % kTileInputs;
  const int64_t loose_inputs = beyond_slabs <= kMostLooseInputs ? beyond_slabs : 0;
  const int64_t tiled_inputs = job.inputs - loose_inputs;
  std::vector<float> loose_sums(loose_inputs * job.units);
  for (int64_t first = begin; first < end; first += kTileRows) {
    const int64_t rows = std::min(kTileRows, end - first);
    ListTerms(job.gradient + first * job.units, rows, job.units, masks.data(), terms.data());
    for (int64_t input = 0; input < tiled_inputs; input += kTileInputs) {
      const int64_t bytes = std::min(kTileInputs, job.inputs - input) * sizeof(float);
      for (int64_t row = 0; row < rows; ++row) {
        std::memcpy(tile + row * kTileInputs, job.x + (first + row) * job.inputs + input, bytes);
      }
      AddTile(tile, masks.data(), terms.data(), job.units, sums + input * job.units);
    }
    AddLooseInputs(job, first, first + rows, loose_inputs, loose_sums.data());
  }
  float* const last_slab = sums + tiled_inputs * job.units;
  for (int64_t input = 0; input < loose_inputs; ++input) {
    for (int64_t unit = 0; unit < job.units; ++unit) {
      last_slab[unit * kTileInputs + input] = loose_sums[input * job.units + unit];
    }
  }
}

}  // namespace

void WeightGradient(const WeightGradientJob& job, const Workers& workers) {
  const int64_t parts = std::clamp<int64_t>(job.rows / kRowsPerPart, 1, kMostParts);
  const int64_t size = RoundUp(job.inputs, kTileInputs) * job.units;
  const std::shared_ptr<void> memory(std::aligned_alloc(64, (parts * size + 16) * sizeof(float)), std::free);
  if (memory == nullptr) throw std::bad_alloc();
  float* const sums = static_cast<float*>(memory.get());
  workers.Run(parts, [&](int64_t part) {
    std::fill_n(sums + part * size, size, 0);
    Vectorized([&] { AddRows(job, job.rows * part / parts, job.rows * (part + 1) / parts, sums + part * size); });
  });
  for (int64_t part = 1; part < parts; ++part) {
    for (int64_t i = 0; i < size; ++i) sums[i] += sums[part * size + i];
  }
  for (int64_t input = 0; input < job.inputs; ++input) {
    const float* const column = sums + RoundDown(input, kTileInputs) * job.units + input % kTileInputs;
    for (int64_t unit = 0; unit < job.units; ++unit) job.out[input * job.units + unit] = column[unit * kTileInputs];
  }
}

}  // namespace tfcurva
