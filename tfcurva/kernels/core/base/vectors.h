// Compiles a loop for each width of vector unit and chooses at run time, so that one binary suits any x86-64.
#pragma once
#include <cstdint>
#include <type_traits>

namespace tfcurva {

// How many floats one register holds.
template <int64_t kCount>
using Lanes = std::integral_constant<int64_t, kCount>;

template <int64_t kLanes>
using Floats [[gnu::vector_size(sizeof(float) * kLanes), gnu::aligned(sizeof(float)), gnu::may_alias]] = float;

inline constexpr int64_t kLineFloats = 16;  // In a line of the cache.
// For __builtin_prefetch. The second-level cache can wait for more lines at once than the first.
inline constexpr int kSecondLevel = 1;

// 512, 256 or 128: the processor's widest, unless the variable TFCURVA_VECTOR_BITS allows less.
int VectorBits();

template <class Body, class LaneCount>
void CallWithLanes(const Body& body, LaneCount lanes) {
  if constexpr (std::is_invocable_v<Body>) {
    body();
  } else {
    body(lanes);
  }
}

#if defined(__x86_64__)
template <class Body>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,fma,bmi,popcnt"),
  gnu::flatten]] void RunWithAvx512(const Body& body) {
  CallWithLanes(body, Lanes<16>{});
}

template <class Body>
[[gnu::target("avx2,fma,bmi,popcnt"), gnu::flatten]] void RunWithAvx2(const Body& body) {
  CallWithLanes(body, Lanes<8>{});
}
#endif

// Calls `body()`, or `body(Lanes)` if it takes that.
template <class Body>
void Vectorized(const Body& body) {
#if defined(__x86_64__)
  if (VectorBits() == 512) return RunWithAvx512(body);
  if (VectorBits() == 256) return RunWithAvx2(body);
#endif
  CallWithLanes(body, Lanes<4>{});
}

}  // namespace tfcurva
