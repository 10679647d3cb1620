#include "core/summaries/totals.h"

namespace tfcurva {

TotalsLayout::TotalsLayout(const std::vector<StepInput>& inputs) : inputs_(inputs) {
  for (const StepInput& input : inputs) {
    places_.push_back({num_sums_, input.Places(), 0});
    num_sums_ += 1 + input.Places() + (input.kind == StepInput::Kind::kNumber);
  }
  width_ = num_sums_ + 2;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind != StepInput::Kind::kNumber) continue;
    places_[i].extremes = width_;
    width_ += 2;
  }
}

void TotalsLayout::Clear(double* row) const {
  std::fill(row, row + num_sums_, 0);
  std::fill(row + num_sums_, row + width_, INFINITY);
}

void TotalsLayout::Merge(const double* __restrict from, double* __restrict into) const {
  for (size_t i = 0; i < num_sums_; ++i) into[i] += from[i];
  for (size_t i = num_sums_; i < width_; ++i) into[i] = std::min(into[i], from[i]);
}

void TotalsLayout::AddCategory(size_t input, std::span<const int64_t> slots, double* row) const {
  constexpr int64_t kNoCategory = INT64_MIN;
  if (slots[0] == kNoCategory) return;
  const std::vector<int64_t>& values = inputs_[input].values;
  double* const sums = row + places_[input].sums;
  ++sums[0];
  for (auto slot = slots.begin(); slot != slots.end(); ++slot) {
    const auto found = std::ranges::lower_bound(values, *slot);
    if (found == values.end() || *found != *slot || std::find(slots.begin(), slot, *slot) != slot) continue;
    ++sums[1 + (found - values.begin())];
  }
}

float TotalsLayout::Value(const Figure& figure, const double* row, Time now) const {
  using Kind = Figure::Kind;
  constexpr double kDay = 86'400e6;
  const auto finite = [](double value) { return std::isinf(value) ? NAN : value; };
  if (figure.kind == Kind::kCount) return row[kEdges];
  if (figure.kind == Kind::kTimes) return row[kDistinctTimes];
  if (figure.kind == Kind::kFirstAge) return finite((now - row[num_sums_]) / kDay);
  if (figure.kind == Kind::kLastAge) return finite((now + row[num_sums_ + 1]) / kDay);

  const Places& at = places_[figure.input];
  const double *const sums = row + at.sums, *const extremes = row + at.extremes;
  if (figure.kind == Kind::kKnown) return sums[0];
  if (figure.kind == Kind::kFilled) return sums[0] / row[kEdges];
  if (figure.kind == Kind::kMean) return sums[1 + figure.place] / sums[0];
  if (figure.kind == Kind::kSum) return sums[1];
  if (figure.kind == Kind::kMin) return finite(extremes[0]);
  if (figure.kind == Kind::kMax) return finite(-extremes[1]);
  if (sums[0] == 0) return NAN;
  const double mean = sums[1] / sums[0];
  return extremes[0] == -extremes[1] ? 0 : std::sqrt(std::max(sums[2] / sums[0] - mean * mean, 0.0));
}

SegmentTotals::Tree SegmentTotals::AddTree(uint64_t leaves) {
  const Tree tree{num_rows_, leaves};
  num_rows_ += leaves == 0 ? 0 : 2 * leaves - 1;
  return tree;
}

void SegmentTotals::Allocate() {
  rows_.resize(num_rows_ * layout_.width());
  for (uint64_t number = 0; number < num_rows_; ++number) layout_.Clear(row(number));
}

// Nodes count from 1, and node k has the children 2k and 2k + 1.
void SegmentTotals::SumUp(Tree tree) {
  for (uint64_t node = 2 * tree.leaves; node-- > 2;) {
    layout_.Merge(row(tree.first_row + node - 1), row(tree.first_row + node / 2 - 1));
  }
}

void SegmentTotals::MergeLeaves(Tree tree, uint64_t first, uint64_t end, double* into) {
  for (first += tree.leaves, end += tree.leaves; first < end; first /= 2, end /= 2) {
    if (first % 2) layout_.Merge(row(tree.first_row + first++ - 1), into);
    if (end % 2) layout_.Merge(row(tree.first_row + --end - 1), into);
  }
}

}  // namespace tfcurva
