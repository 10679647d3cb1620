#include "core/scatter/spread.h"

#include <atomic>
#include <ranges>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include "core/scatter/elements.h"

namespace tfcurva {
namespace {

// An output this large leaves the cache before anything reads it, so it is written around the cache,
// which saves fetching each line first.
constexpr int64_t kLeastStreamedBytes = 24 << 20;
constexpr int64_t kVectorBytes = 16;

void StreamVector(void* to, const void* from) {
#if defined(__x86_64__)
  _mm_stream_si128(static_cast<__m128i*>(to), _mm_loadu_si128(static_cast<const __m128i*>(from)));
#else
  std::memcpy(to, from, kVectorBytes);
#endif
}

// `Bits` is an integer of the element's size: copying needs no more.
template <class Bits, bool kMasked, class Width>
struct RowCopier {
  void operator()(int64_t segment, int64_t position) const {
    constexpr int64_t kLanes = kVectorBytes / sizeof(Bits);
    typedef Bits Vector __attribute__((vector_size(kVectorBytes), aligned(sizeof(Bits))));
    typedef int32_t Positions __attribute__((vector_size(kLanes * 4), aligned(4)));
    const Bits* from = src + segment * width;
    const int32_t* winners = kMasked ? arg + segment * width : nullptr;
    Bits* to = out + position * width;
    int64_t k = 0;
    for (; k + kLanes <= width; k += kLanes) {
      Vector values = *reinterpret_cast<const Vector*>(from + k);
      if constexpr (kMasked) {
        const Positions at = *reinterpret_cast<const Positions*>(winners + k);
        values &= __builtin_convertvector(at == static_cast<int32_t>(position), Vector);
      }
      if (streamed) {
        StreamVector(to + k, &values);
      } else {
        *reinterpret_cast<Vector*>(to + k) = values;
      }
    }
    for (; k < width; ++k) to[k] = from[k] & -static_cast<Bits>(!kMasked || winners[k] == position);
  }

  Width width;
  const Bits* src;
  const int32_t* arg;
  Bits* out;
  bool streamed;
};

template <class Bits, bool kMasked, class Width>
void SpreadAs(const SpreadJob& job, Width width, const Workers& workers) {
  const int64_t row_bytes = width * sizeof(Bits), bytes = job.num_positions * row_bytes;
  const RowCopier<Bits, kMasked, Width> copier{
      width, static_cast<const Bits*>(job.src), job.arg, static_cast<Bits*>(job.out),
      bytes >= kLeastStreamedBytes && (reinterpret_cast<uintptr_t>(job.out) | row_bytes) % kVectorBytes == 0};
  workers.Split(job.num_positions, bytes, [&](int64_t begin, int64_t end) {
    Vectorized([&, begin, end] {
      const auto copy = copier;
      const Indices segments = job.segments;
      if (job.form == SegmentForm::kPointer) {
        const int64_t first = std::clamp(segments[0], begin, end),
                      last = std::clamp(segments[job.num_segments], first, end);
        std::fill(copy.out + begin * width, copy.out + first * width, 0);
        std::fill(copy.out + last * width, copy.out + end * width, 0);
        const auto bounds = std::views::iota(int64_t{0}, job.num_segments);
        int64_t segment = *std::ranges::upper_bound(bounds, first, {}, [&](int64_t s) { return segments[s + 1]; });
        for (int64_t position = first; position < last; ++segment) {
          for (const int64_t stop = std::min(segments[segment + 1], last); position < stop; ++position) {
            copy(segment, position);
          }
        }
      } else if (job.form == SegmentForm::kSorted || row_bytes < 16) {
        for (int64_t position = begin; position < end; ++position) copy(segments[position], position);
      } else {
        const int64_t distance = PrefetchDistance(row_bytes);
        for (int64_t position = begin; position < end; ++position) {
          const int64_t soon = segments[std::min(position + distance, end - 1)] * width;
          PrefetchRow(copy.src + soon, width);
          if (kMasked) PrefetchRow(copy.arg + soon, width);
          copy(segments[position], position);
        }
      }
    });
    std::atomic_thread_fence(std::memory_order_seq_cst);  // Streamed stores are not ordered without one.
  });
}

template <class Bits>
void SpreadBits(const SpreadJob& job, const Workers& workers) {
  const auto run = [&](auto width) {
    job.arg ? SpreadAs<Bits, true>(job, width, workers) : SpreadAs<Bits, false>(job, width, workers);
  };
  if constexpr (sizeof(Bits) == sizeof(float)) {
    WithWidth(job.width, run);
  } else {
    run(job.width);
  }
}

}  // namespace

void Spread(const SpreadJob& job, const Workers& workers) {
  if (job.element_bytes == 2) return SpreadBits<int16_t>(job, workers);
  if (job.element_bytes == 4) return SpreadBits<int32_t>(job, workers);
  SpreadBits<int64_t>(job, workers);
}

void DotRows(const DotJob& job, const Workers& workers) {
  WithElement(job.dtype, [&]<class T>(T) {
    using A = Accumulator<T>;
    constexpr int64_t kLanes = 16;  // Fixed, so that the order of the sum does not depend on the processor.
    const int64_t width = job.width, distance = PrefetchDistance(width * sizeof(T));
    const auto left = [&](int64_t e) { return static_cast<const T*>(job.left) + job.left_rows[e] * width; };
    const auto right = [&](int64_t e) { return static_cast<const T*>(job.right) + job.right_rows[e] * width; };
    workers.Split(job.num_positions, job.num_positions * width * sizeof(T), [&](int64_t begin, int64_t end) {
      Vectorized([&] {
        for (int64_t e = begin; e < end; ++e) {
          PrefetchRow(left(std::min(e + distance, end - 1)), width);
          PrefetchRow(right(std::min(e + distance, end - 1)), width);
          const T *a = left(e), *b = right(e);
          const auto term = [&](int64_t k) { return Multiply(static_cast<A>(a[k]), static_cast<A>(b[k])); };
          A lanes[kLanes] = {}, sum = 0;
          int64_t k = 0;
          for (; k + kLanes <= width; k += kLanes) {
            for (int64_t lane = 0; lane < kLanes; ++lane) lanes[lane] = Add(lanes[lane], term(k + lane));
          }
          for (int64_t lane = 0; k > 0 && lane < kLanes; ++lane) sum = Add(sum, lanes[lane]);
          for (; k < width; ++k) sum = Add(sum, term(k));
          static_cast<T*>(job.out)[e] = static_cast<T>(sum);
        }
      });
    });
  });
}

}  // namespace tfcurva
