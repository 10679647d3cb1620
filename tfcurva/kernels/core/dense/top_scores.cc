#include "core/dense/top_scores.h"

#include <cmath>
#include <cstring>

#include "core/dense/panels.h"

namespace tfcurva {
namespace {

constexpr int64_t kTileFloats = 1 << 15;  // So many values of the targets stay in the second-level cache.

template <class Mask>
bool IsAnySet(const Mask& mask) {
  uint64_t words[sizeof(Mask) / sizeof(uint64_t)], any = 0;
  std::memcpy(words, &mask, sizeof mask);
  for (const uint64_t word : words) any |= word;
  return any != 0;
}

}  // namespace

TopScores::TopScores(Ragged left_out, int64_t k)
    : left_out_(left_out),
      k_(k),
      thresholds_(left_out.size(), k > 0 ? -INFINITY : INFINITY),
      entries_(left_out.size() * k),
      counts_(left_out.size()) {}

void TopScores::Offer(int64_t source, const float* scores, std::span<const int64_t> targets) {
  Entry* const heap = entries_.data() + source * k_;
  int64_t& count = counts_[source];
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!(scores[i] > thresholds_[source]) || std::ranges::binary_search(left_out_[source], targets[i])) continue;
    if (count == k_) std::pop_heap(heap, heap + count--);
    heap[count++] = {scores[i], targets[i]};
    std::push_heap(heap, heap + count);
    if (count == k_) thresholds_[source] = heap->score;
  }
}

void TopScores::AddProducts(const float* queries, const float* rows, int64_t width, std::span<const int64_t> targets,
                            const Workers& workers) {
  const int64_t sources = left_out_.size(), units = targets.size();
  const int64_t tile = RoundUp(kTileFloats / std::max<int64_t>(width, 1) + 1, kPanelUnits);
  const Panels panels(rows, width, units, 1, width);

  const auto add_group = [&]<int64_t kLanes>(Lanes<kLanes>, int64_t source, int64_t unit) {
    using Sums = GroupSums<kLanes>;
    const int64_t count = std::min(kGroupRows, sources - source);
    Sums group;
    group.Add(queries + source * width, count, width, panels.From(unit));
    typename Sums::Vector highest[kGroupRows];
    decltype(highest[0] > 0) passes = {};
#pragma GCC unroll 6
    for (int64_t r = 0; r < kGroupRows; ++r) {
      highest[r] = group.sums[r][0];
#pragma GCC unroll 4
      for (int64_t v = 1; v < Sums::kVectors; ++v) {
        highest[r] = group.sums[r][v] > highest[r] ? group.sums[r][v] : highest[r];
      }
      passes |= highest[r] > thresholds_[source + std::min(r, count - 1)];
    }
    if (!IsAnySet(passes)) return;
#pragma GCC unroll 6
    for (int64_t r = 0; r < kGroupRows; ++r) {
      if (r >= count || !IsAnySet(highest[r] > thresholds_[source + r])) continue;
      float scores[Sums::kUnits];
#pragma GCC unroll 4
      for (int64_t v = 0; v < Sums::kVectors; ++v) {
        *reinterpret_cast<Floats<kLanes>*>(scores + v * kLanes) = group.sums[r][v];
      }
      Offer(source + r, scores, targets.subspan(unit, std::min(Sums::kUnits, units - unit)));
    }
  };

  const int64_t groups = RoundUp(sources, kGroupRows) / kGroupRows;
  workers.Split(groups, sources * units * sizeof(float), [&](int64_t first, int64_t last) {
    Vectorized([&]<int64_t kLanes>(Lanes<kLanes> lanes) {
      for (int64_t start = 0; start < units; start += tile) {
        for (int64_t group = first; group < last; ++group) {
          for (int64_t unit = start; unit < std::min(start + tile, units); unit += GroupSums<kLanes>::kUnits) {
            add_group(lanes, group * kGroupRows, unit);
          }
        }
      }
    });
  });
}

void TopScores::AddScores(const float* scores, std::span<const int64_t> targets) {
  for (int64_t source = 0; source < left_out_.size(); ++source)
    Offer(source, scores + source * targets.size(), targets);
}

void TopScores::Write(float* scores, int64_t* targets) {
  for (int64_t source = 0; source < left_out_.size(); ++source) {
    std::vector<Entry> best(entries_.begin() + source * k_, entries_.begin() + source * k_ + counts_[source]);
    std::sort(best.begin(), best.end());
    best.resize(k_, {-INFINITY, 0});
    for (const Entry& entry : best) *scores++ = entry.score, *targets++ = entry.target;
  }
}

}  // namespace tfcurva
