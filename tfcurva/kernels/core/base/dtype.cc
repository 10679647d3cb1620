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
[[gnu::target("avx,f16c")]] void WidenFloat16InHardware(const char* from, char* to, uint64_t count) {
  uint64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + 2 * i));
    _mm256_storeu_ps(reinterpret_cast<float*>(to + 4 * i), _mm256_cvtph_ps(halves));
  }
  _mm256_zeroupper();
  Cast<Float16, float>(from + 2 * i, to + 4 * i, count - i);
}
#endif

struct Traits {
  const char* name;
  uint64_t size;
  Converter to_float32, to_int64;
};

template <class T>
constexpr Traits IntegerTraits(const char* name) {
  return {name, sizeof(T), Cast<T, float>, Cast<T, int64_t>};
}

// In the order of DType.
constexpr Traits kTraits[] = {{"float16", 2, Cast<Float16, float>, nullptr},
                              {"bfloat16", 2, Cast<BFloat16, float>, nullptr},
                              {"float32", 4, Cast<float, float>, nullptr},
                              {"float64", 8, Cast<double, float>, nullptr},
                              IntegerTraits<int8_t>("int8"),
                              IntegerTraits<int16_t>("int16"),
                              IntegerTraits<int32_t>("int32"),
                              IntegerTraits<int64_t>("int64"),
                              IntegerTraits<uint8_t>("uint8"),
                              IntegerTraits<uint32_t>("uint32"),
                              IntegerTraits<uint64_t>("uint64")};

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
  if (from == DType::kFloat16 && to == DType::kFloat32 && __builtin_cpu_supports("avx2")) return WidenFloat16InHardware;
#endif
  const Converter converter = to == DType::kFloat32 ? TraitsOf(from).to_float32 : TraitsOf(from).to_int64;
  if (converter == nullptr) Fail(Fault::kArgument, "Cannot read ", NameOf(from), " values as ", NameOf(to), ".");
  return converter;
}

}  // namespace tfcurva
