#include "core/scatter/segments.h"

#include <mutex>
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

}  // namespace

int64_t Segments::lists() const {
  return std::accumulate(shape.begin(), shape.end() - 1, int64_t{1}, std::multiplies());
}

int64_t Segments::Check(int64_t most, const Workers& workers) const {
  const int64_t size = lists() * length();
  std::mutex mutex;
  int64_t largest = -1;
  workers.Split(size, size * 4, [&](int64_t begin, int64_t end) {
    int64_t high = 0;
    bool suspect = false;
    Vectorized([&] {
      values.Typed([&]<class Index>(const Index* data) {
        Index signs = data[begin], top = data[begin], falls = 0;
        for (int64_t i = std::max<int64_t>(begin, 1); i < end; ++i) {
          signs |= data[i];
          top = std::max(top, data[i]);
          falls |= data[i] < data[i - 1];
        }
        high = top;
        suspect = signs < 0 || high > most || (falls && form != SegmentForm::kIndex);
      });
    });
    if (suspect) FailAtFirstFault(*this, begin, end, most);  // A fall between two lists is none.
    std::lock_guard lock(mutex);
    largest = std::max(largest, high);
  });
  return largest;
}

Grouping::Grouping(SegmentForm form, Indices list, int64_t length, int64_t num_segments, const Workers& workers)
    : offsets_(list) {
  if (form == SegmentForm::kPointer) return;
  own_offsets_ = std::make_unique_for_overwrite<int32_t[]>(num_segments + 2);
  int32_t* const offsets = own_offsets_.get();
  offsets_ = offsets;
  list.Typed([&](const auto* index) {
    if (form == SegmentForm::kSorted) {
      workers.Split(length, length * 4, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin, segment = begin == 0 ? -1 : index[begin - 1]; i < end; ++i) {
          while (segment < index[i]) offsets[++segment] = i;
        }
      });
      std::fill(offsets + (length == 0 ? 0 : int64_t{index[length - 1]} + 1), offsets + num_segments + 1, length);
      return;
    }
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
