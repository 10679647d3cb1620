// The three ways to say which segment each position belongs to, their checks, and their common form.
#pragma once
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/base/workers.h"

namespace tfcurva {

// int32 or int64 values. The width is a run-time branch, which the compiler lifts out of loops.
class Indices {
 public:
  Indices() = default;
  Indices(const int32_t* data) : data_(data) {}
  Indices(const int64_t* data) : data_(data), wide_(true) {}

  explicit operator bool() const { return data_ != nullptr; }
  int64_t operator[](int64_t i) const {
    return wide_ ? static_cast<const int64_t*>(data_)[i] : static_cast<const int32_t*>(data_)[i];
  }
  Indices operator+(int64_t skip) const {
    return wide_ ? Indices(static_cast<const int64_t*>(data_) + skip) : static_cast<const int32_t*>(data_) + skip;
  }
  // Calls `body` with the typed pointer.
  template <class Body>
  void Typed(const Body& body) const {
    wide_ ? body(static_cast<const int64_t*>(data_)) : body(static_cast<const int32_t*>(data_));
  }

 private:
  const void* data_ = nullptr;
  bool wide_ = false;
};

enum class SegmentForm {
  kIndex,    // A segment per position, in any order.
  kSorted,   // The same, never falling.
  kPointer,  // The bounds of each segment, never falling. Positions outside belong to none.
};

// One list of segments per outer slice, or one for all.
struct Segments {
  std::string name;  // The user's argument, for messages.
  SegmentForm form;
  Indices values;
  std::vector<int64_t> shape;

  int64_t length() const { return shape.back(); }
  int64_t lists() const;
  Indices List(int64_t outer) const { return values + (lists() == 1 ? 0 : outer * length()); }

  // Throws an Error that names the first value that is negative, above `most`, or out of order.
  void Check(int64_t most, const Workers& workers) const;
  // Of checked segments. -1 if there is no value.
  int64_t Largest() const;
};

// One list as CSR: segment s has the positions `order[offsets[s] : offsets[s + 1]]`, ascending.
class Grouping {
 public:
  // The list must have passed its check.
  Grouping(SegmentForm form, Indices list, int64_t length, int64_t num_segments, const Workers& workers);

  Indices offsets() const { return offsets_; }
  // Null where each position stands at its own place.
  const int32_t* order() const { return order_.get(); }

 private:
  Indices offsets_;
  std::unique_ptr<int32_t[]> own_offsets_, order_;
};

// Calls `task(first, last)` on runs of segments that take about the same work.
void SplitSegments(Indices offsets, int64_t num_segments, int64_t row_bytes, const Workers& workers,
                   const std::function<void(int64_t, int64_t)>& task);

}  // namespace tfcurva
