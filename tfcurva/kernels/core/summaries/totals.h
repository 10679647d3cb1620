// What a step knows of a set of edges, as one row of doubles: sums, and then least values. Two rows merge without a
// subtraction, so a huge value outside a window costs that window no precision. Pure: no I/O.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "core/graph/graph.h"
#include "core/summaries/steps.h"

namespace tfcurva {

class TotalsLayout {
 public:
  static constexpr size_t kEdges = 0, kDistinctTimes = 1;

  explicit TotalsLayout(const std::vector<StepInput>& inputs);

  size_t width() const { return width_; }
  void Clear(double* row) const;
  void Merge(const double* from, double* into) const;

  // A row's times must come in ascending order.
  void AddTime(Time time, double* row) const {
    if (time == kNoTime) return;
    const double value = static_cast<double>(time);
    row[kDistinctTimes] += -value < row[num_sums_ + 1];
    AddExtremes(value, row + num_sums_);
  }

  // `values` has each of the input's places. NaN in the first stands for no value.
  void AddValues(size_t input, const float* values, double* row) const {
    if (std::isnan(values[0])) return;
    const Places& at = places_[input];
    double* const sums = row + at.sums;
    ++sums[0];
    for (size_t place = 0; place < at.count; ++place) sums[1 + place] += values[place];
    if (at.extremes == 0) return;
    sums[2] += double{values[0]} * values[0];
    AddExtremes(values[0], row + at.extremes);
  }

  // `slots` are one edge's values of a category. One that comes twice counts once.
  void AddCategory(size_t input, std::span<const int64_t> slots, double* row) const;

  float Value(const Figure& figure, const double* row, Time now) const;

 private:
  struct Places {
    size_t sums, count, extremes;  // Only a number has extremes.
  };

  // The greatest value is kept negated, so that all extremes merge alike.
  static void AddExtremes(double value, double* extremes) {
    extremes[0] = std::min(extremes[0], value);
    extremes[1] = std::min(extremes[1], -value);
  }

  const std::vector<StepInput>& inputs_;
  std::vector<Places> places_;
  size_t num_sums_ = 2, width_;
};

// Rows for the segments of several lists. Each list's are the leaves of a tree, so any run of them takes few merges.
class SegmentTotals {
 public:
  struct Tree {
    uint64_t first_row, leaves;

    uint64_t RowOfLeaf(uint64_t leaf) const { return first_row + leaves - 1 + leaf; }
  };

  explicit SegmentTotals(const TotalsLayout& layout) : layout_(layout) {}

  // Add all trees, and then allocate, fill the leaves, and sum up each tree.
  Tree AddTree(uint64_t leaves);
  void Allocate();
  double* row(uint64_t number) { return rows_.data() + number * layout_.width(); }
  void SumUp(Tree tree);
  void MergeLeaves(Tree tree, uint64_t first, uint64_t end, double* into);

 private:
  const TotalsLayout& layout_;
  uint64_t num_rows_ = 0;
  std::vector<double> rows_;
};

}  // namespace tfcurva
