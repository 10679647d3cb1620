#include "core/base/vectors.h"

#include <cstdlib>

namespace tfcurva {
namespace {

int ChooseVectorBits() {
#if defined(__x86_64__)
  const char* const limit = std::getenv("TFCURVA_VECTOR_BITS");
  const int allowed = limit ? std::atoi(limit) : 512;
  const bool has_avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi");
  const bool has_avx512 =
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (has_avx2 && has_avx512 && allowed >= 512) return 512;
  if (has_avx2 && allowed >= 256) return 256;
#endif
  return 128;
}

}  // namespace

int VectorBits() {
  static const int bits = ChooseVectorBits();
  return bits;
}

}  // namespace tfcurva
