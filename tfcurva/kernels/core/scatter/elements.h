// The element types of the scatter family, and the type in which each accumulates.
#pragma once
#include <bit>
#include <type_traits>

#include "core/base/dtype.h"
#include "core/base/error.h"
#include "core/base/half.h"

namespace tfcurva {

template <class T>
using Accumulator =
    std::conditional_t<std::is_integral_v<T>, int64_t, std::conditional_t<sizeof(T) == 8, double, float>>;

// Integers wrap, which signed arithmetic does not promise.
template <class A>
A Add(A a, A b) {
  if constexpr (std::is_integral_v<A>) return static_cast<uint64_t>(a) + static_cast<uint64_t>(b);
  return a + b;
}

template <class A>
A Multiply(A a, A b) {
  if constexpr (std::is_integral_v<A>) return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
  return a * b;
}

// Calls `body(T{})` for the type that `dtype` names.
template <class Body>
void WithElement(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::kFloat16:
      return body(Float16{});
    case DType::kBFloat16:
      return body(BFloat16{});
    case DType::kFloat32:
      return body(float{});
    case DType::kFloat64:
      return body(double{});
    case DType::kInt32:
      return body(int32_t{});
    case DType::kInt64:
      return body(int64_t{});
    default:
      Fail(Fault::kArgument, "The scatter family does not take ", NameOf(dtype), ".");
  }
}

// Calls `body` with `width` as a constant where a row is so short that its loop would cost more than its work.
template <class Body>
void WithWidth(int64_t width, const Body& body) {
  if (width == 1) return body(std::integral_constant<int64_t, 1>{});
  if (width == 2) return body(std::integral_constant<int64_t, 2>{});
  if (width == 4) return body(std::integral_constant<int64_t, 4>{});
  if (width == 8) return body(std::integral_constant<int64_t, 8>{});
  if (width == 16) return body(std::integral_constant<int64_t, 16>{});
  body(width);
}

// Asks for the start of a row. The processor follows a longer one by itself.
template <class T>
void PrefetchRow(const T* row, int64_t width) {
  for (int64_t byte = 0; byte < std::min<int64_t>(width * sizeof(T), 512); byte += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(row) + byte);
  }
}

// How many rows ahead to prefetch: about as many as fill the processor's queue of misses.
inline int64_t PrefetchDistance(int64_t row_bytes) { return row_bytes <= 64 ? 24 : row_bytes <= 256 ? 10 : 4; }

}  // namespace tfcurva
