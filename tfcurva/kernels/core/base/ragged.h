// Lists of any length that lie one after another, in memory that someone else owns.
#pragma once
#include <algorithm>
#include <cstdint>
#include <span>

#include "core/base/error.h"

namespace tfcurva {

class Ragged {
 public:
  Ragged(std::span<const int64_t> offsets, std::span<const int64_t> values) : offsets_(offsets), values_(values) {
    if (offsets.empty() || offsets.front() != 0 || offsets.back() != std::ssize(values) ||
        !std::ranges::is_sorted(offsets)) {
      Fail(Fault::kArgument, "The offsets of lists must ascend from 0 to their number of values.");
    }
  }

  int64_t size() const { return offsets_.size() - 1; }
  std::span<const int64_t> operator[](int64_t list) const {
    return values_.subspan(offsets_[list], offsets_[list + 1] - offsets_[list]);
  }

 private:
  std::span<const int64_t> offsets_, values_;
};

}  // namespace tfcurva
