#include "core/scatter/segments.h"

#include <limits>
#include <numeric>
#include <ranges>

#include "core/base/error.h"

namespace tfcurva {
namespace {

std::string Position(int64_t flat, const std::vector<int64_t>& shape) {
  std::string text;
  for (size_t axis = shape.size(); axis-- > 0; flat /= shape[axis]) {
    text = Concat(axis > 0 ? ", " : "", flat % shape[axis], text);
  }
  return text;
}

void FailAtFirstFault(const Segments& segments, int64_t begin, int64_t end, int64_t most) {
  for (int64_t i = begin; i < end; ++i) {
    const int64_t value = segments.values[i];
    const auto fail = [&](const auto&... rule) {
      Fail(Fault::kArgument, segments.name, "[", Position(i, segments.shape), "] is ", value, ", but ", rule...);
    };
    if (value < 0) fail("must not be negative.");
    if (value > most && segments.form == SegmentForm::kPointer) fail("must not pass the length, ", most, ".");
    if (value > most) fail("must be below ", most + 1, ".");
    if (segments.form != SegmentForm::kIndex && i % segments.length() > 0 && value < segments.values[i - 1]) {
      fail("the one before it is ", segments.values[i - 1], ". It must be sorted",
           segments.form == SegmentForm::kSorted ? ": sort it, or use `scatter`, which takes any order." : ".");
    }
  }
}

template <class Index>
void FindBounds(const Index* index, int64_t length, int64_t num_segments, int32_t* offsets, const Workers& workers) {
  constexpr int64_t kLongSegment = 64;
  offsets[0] = 0;
  workers.Split(num_segments, length * 4, [&](int64_t first, int64_t last) {
    const int64_t begin = std::lower_bound(index, index + length, first) - index;
    const int64_t end = std::lower_bound(index + begin, index + length, last) - index;
    if (end - begin >= kLongSegment * (last - first)) {
      for (int64_t segment = first, at = begin; segment < last; ++segment) {
        while (at + kLongSegment < end && index[at + kLongSegment] <= segment) at += kLongSegment;
        offsets[segment + 1] = at =
            std::upper_bound(index + at, index + std::min(at + kLongSegment, end), segment) - index;
      }
      return;
    }
    // With no branch to mispredict at each segment's end. An empty one then takes the end of the one before.
    std::fill(offsets + first + 1, offsets + last + 1, begin);
    for (int64_t i = begin; i < end; ++i) offsets[int64_t{index[i]} + 1] = i + 1;
    for (int64_t segment = first, reached = begin; segment < last; ++segment) {
      offsets[segment + 1] = reached = std::max<int64_t>(reached, offsets[segment + 1]);
    }
  });
}

}  // namespace

int64_t Segments::lists() const {
  return std::accumulate(shape.begin(), shape.end() - 1, int64_t{1}, std::multiplies());
}

void Segments::Check(int64_t most, const Workers& workers) const {
  const int64_t size = lists() * length();
  workers.Split(size, size * 4, [&](int64_t begin, int64_t end) {
    bool suspect = false;
    Vectorized([&] {
      values.Typed([&]<class Index>(const Index* signed_values) {
        // Each fault makes one of these differences negative, so the sign bits tell without a comparison.
        using Bits = std::make_unsigned_t<Index>;
        const Bits* data = reinterpret_cast<const Bits*>(signed_values);
        const Bits top = std::clamp<int64_t>(most, -1, std::numeric_limits<Index>::max());
        const Bits if_ordered = form == SegmentForm::kIndex ? 0 : -1;
        Bits signs = data[begin] | (top - data[begin]);
        for (int64_t i = std::max<int64_t>(begin, 1); i < end; ++i) {
          signs |= data[i] | (top - data[i]) | ((data[i] - data[i - 1]) & if_ordered);
        }
        suspect = static_cast<Index>(signs) < 0;
      });
    });
    if (suspect) FailAtFirstFault(*this, begin, end, most);  // A fall between two lists is none.
  });
}

int64_t Segments::Largest() const {
  const int64_t size = lists() * length(), step = form == SegmentForm::kIndex ? 1 : std::max<int64_t>(length(), 1);
  int64_t largest = -1;
  if (step > 1) {
    for (int64_t last = step - 1; last < size; last += step) largest = std::max(largest, values[last]);
  } else {
    Vectorized([&] {
      values.Typed([&](const auto* data) { largest = size == 0 ? -1 : std::ranges::max(std::span(data, size)); });
    });
  }
  return largest;
}

Grouping::Grouping(SegmentForm form, Indices list, int64_t length, int64_t num_segments, const Workers& workers)
    : offsets_(list) {
  if (form == SegmentForm::kPointer) return;
  own_offsets_ = std::make_unique_for_overwrite<int32_t[]>(num_segments + 2);
  int32_t* const offsets = own_offsets_.get();
  offsets_ = offsets;
  list.Typed([&](const auto* index) {
    if (form == SegmentForm::kSorted) return FindBounds(index, length, num_segments, offsets, workers);
    // A counting sort. The counts start two places on, so that placing moves each start to where it belongs.
    order_ = std::make_unique_for_overwrite<int32_t[]>(length);
    std::fill_n(offsets, num_segments + 2, 0);
    for (int64_t i = 0; i < length; ++i) ++offsets[int64_t{index[i]} + 2];
    std::partial_sum(offsets, offsets + num_segments + 2, offsets);
    for (int64_t i = 0; i < length; ++i) order_[offsets[int64_t{index[i]} + 1]++] = i;
  });
}

void SplitSegments(Indices offsets, int64_t num_segments, int64_t row_bytes, const Workers& workers,
                   const std::function<void(int64_t, int64_t)>& task) {
  const auto rows_before = [&](int64_t segment) { return offsets[segment] - offsets[0] + segment; };
  const auto segment_at = [&](int64_t rows) {
    return *std::ranges::lower_bound(std::views::iota(int64_t{0}, num_segments), rows, {}, rows_before);
  };
  const int64_t rows = rows_before(num_segments);
  workers.Split(rows, rows * row_bytes, [&](int64_t begin, int64_t end) { task(segment_at(begin), segment_at(end)); });
}

}  // namespace tfcurva
