// The element types of stored columns and of batches, and the conversions between them.
#pragma once
#include <cstdint>
#include <cstring>
#include <string>

namespace tfcurva {

enum class DType { kFloat16, kBFloat16, kFloat32, kFloat64, kInt8, kInt16, kInt32, kInt64, kUInt8, kUInt32, kUInt64 };

// NumPy's name for it, such as "float32".
const char* NameOf(DType dtype);
DType DTypeNamed(const std::string& name);
uint64_t SizeOf(DType dtype);
inline bool IsFloat(DType dtype) { return dtype <= DType::kFloat64; }

template <class T>
T Load(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// Copies `count` elements, converting each. Neither side needs to be aligned. It may write around the cache,
// so a fence must follow before another thread reads.
using Converter = void (*)(const char* from, char* to, uint64_t count);
// `to` is float32 or float64, or int64 when `from` is an integer type.
Converter ConverterFor(DType from, DType to);
// To float32, for a row that the same thread reads at once.
Converter CachedConverterFor(DType from);

}  // namespace tfcurva
