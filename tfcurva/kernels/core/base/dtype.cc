#include "core/base/dtype.h"

#include <iterator>
#include <type_traits>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "core/base/error.h"
#include "core/base/half.h"

namespace tfcurva {
namespace {

template <class From, class To>
void Cast(const char* from, char* to, uint64_t count) {
  if constexpr (std::is_same_v<From, To>) {
    std::memcpy(to, from, count * sizeof(To));
  } else {
    for (uint64_t i = 0; i < count; ++i) {
      const To value = static_cast<To>(Load<From>(from + i * sizeof(From)));
      std::memcpy(to + i * sizeof(To), &value, sizeof(To));
    }
  }
}

#if defined(__x86_64__)
// A batch's long rows leave the cache before the model reads them. Writing around it saves fetching each line first.
bool SuitsStreaming(const char* to, uint64_t floats) {
  return floats >= 64 && (reinterpret_cast<uintptr_t>(to) | floats * sizeof(float)) % 64 == 0;
}

[[gnu::target("avx")]] void CopyFloatsInHardware(const char* from, char* to, uint64_t count) {
  if (!SuitsStreaming(to, count)) return Cast<float, float>(from, to, count);
  for (uint64_t i = 0; i < count; i += 8) {
    _mm256_stream_ps(reinterpret_cast<float*>(to) + i, _mm256_loadu_ps(reinterpret_cast<const float*>(from + 4 * i)));
  }
}

template <bool kMayStream>
[[gnu::target("avx,f16c")]] void WidenFloat16InHardware(const char* from, char* to, uint64_t count) {
  const bool streamed = kMayStream && SuitsStreaming(to, count);
  uint64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const __m256 floats = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + 2 * i)));
    float* const place = reinterpret_cast<float*>(to + 4 * i);
    streamed ? _mm256_stream_ps(place, floats) : _mm256_storeu_ps(place, floats);
  }
  _mm256_zeroupper();
  Cast<Float16, float>(from + 2 * i, to + 4 * i, count - i);
}
#endif

struct Traits {
  const char* name;
  uint64_t size;
  Converter to_float32, to_float64, to_int64;
};

template <class T>
constexpr Traits IntegerTraits(const char* name) {
  return {name, sizeof(T), Cast<T, float>, Cast<T, double>, Cast<T, int64_t>};
}

template <class T>
constexpr Traits FloatTraits(const char* name) {
  return {name, sizeof(T), Cast<T, float>, Cast<T, double>, nullptr};
}

// In the order of DType.
constexpr Traits kTraits[] = {
    FloatTraits<Float16>("float16"),   FloatTraits<BFloat16>("bfloat16"), FloatTraits<float>("float32"),
    FloatTraits<double>("float64"),    IntegerTraits<int8_t>("int8"),     IntegerTraits<int16_t>("int16"),
    IntegerTraits<int32_t>("int32"),   IntegerTraits<int64_t>("int64"),   IntegerTraits<uint8_t>("uint8"),
    IntegerTraits<uint32_t>("uint32"), IntegerTraits<uint64_t>("uint64")};

const Traits& TraitsOf(DType dtype) { return kTraits[static_cast<int>(dtype)]; }

}  // namespace

const char* NameOf(DType dtype) { return TraitsOf(dtype).name; }

uint64_t SizeOf(DType dtype) { return TraitsOf(dtype).size; }

DType DTypeNamed(const std::string& name) {
  for (size_t i = 0; i < std::size(kTraits); ++i) {
    if (name == kTraits[i].name) return static_cast<DType>(i);
  }
  Fail(Fault::kStore, "Unknown element type '", name, "'. A newer tfcurva may have written this store.");
}

Converter ConverterFor(DType from, DType to) {
#if defined(__x86_64__)
  // Every processor with AVX2 has F16C, which older compilers cannot ask about.
  if (to == DType::kFloat32 && __builtin_cpu_supports("avx2")) {
    if (from == DType::kFloat16) return WidenFloat16InHardware<true>;
    if (from == DType::kFloat32) return CopyFloatsInHardware;
  }
#endif
  const Traits& traits = TraitsOf(from);
  const Converter converter = to == DType::kFloat32 ? traits.to_float32
                              : IsFloat(to)         ? traits.to_float64
                                                    : traits.to_int64;
  if (converter == nullptr) Fail(Fault::kArgument, "Cannot read ", NameOf(from), " values as ", NameOf(to), ".");
  return converter;
}

Converter CachedConverterFor(DType from) {
#if defined(__x86_64__)
  if (from == DType::kFloat16 && __builtin_cpu_supports("avx2")) return WidenFloat16InHardware<false>;
#endif
  return TraitsOf(from).to_float32;
}

}  // namespace tfcurva
