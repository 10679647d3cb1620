#include "core/scatter/reduce.h"

#include <limits>

#include "core/scatter/elements.h"

namespace tfcurva {
namespace {

constexpr int64_t kLanes = 4;
using Values [[gnu::vector_size(4 * kLanes)]] = float;
using Positions [[gnu::vector_size(4 * kLanes)]] = int32_t;

// The arithmetic of one reduction on one row. `Width` is an int64_t or a constant.
template <class T, Reduction kReduction, class Width>
struct Fold {
  using A = Accumulator<T>;
  static constexpr bool kHasArg = kReduction == Reduction::kMin || kReduction == Reduction::kMax;

  void Start(A* __restrict sums, int32_t* __restrict arg) const {
    for (int64_t k = 0; k < width; ++k) {
      sums[k] = kReduction == Reduction::kMul;
      if constexpr (kHasArg) arg[k] = none;
    }
  }

  void Take(A* sums, int32_t* arg, int32_t position) const {
    const T* row = Row(position);
    if (weights == nullptr) return Take(sums, arg, position, row, [](A x) { return x; });
    Take(sums, arg, position, row, [weight = static_cast<A>(weights[position])](A x) { return Multiply(x, weight); });
  }

  template <class Scale>
  void Take(A* __restrict sums, int32_t* __restrict arg, int32_t position, const T* __restrict row, Scale scale) const {
    const int32_t empty = none;
    const int64_t count = width;
#pragma GCC unroll 2  // Unrolled whole, a short row's loop would not be vectorised.
    for (int64_t k = 0; k < count; ++k) {
      const A x = scale(static_cast<A>(row[k])), best = sums[k];
      if constexpr (kHasArg) {
        // A NaN beats everything but an earlier NaN.
        const bool no_better = kReduction == Reduction::kMax ? x <= best : x >= best;
        const bool wins = (!no_better & (best == best)) | (arg[k] == empty);
        sums[k] = Select(wins, x, best);
        arg[k] = Select(wins, position, arg[k]);
      } else {
        sums[k] = kReduction == Reduction::kMul ? Multiply(best, x) : Add(best, x);
      }
    }
  }

  // Vector `v` of a short row of floats, padded with zeros.
  Values LoadLanes(int64_t position, int64_t v) const {
    constexpr int64_t kFloatsAhead = 256;
    const float* values = src + position * width + v * kLanes;
    if (Width::value >= kLanes && v == 0) __builtin_prefetch(values + kFloatsAhead);
    if constexpr (Width::value == 1) return Values{values[0], 0, 0, 0};
    if constexpr (Width::value == 2) return Values{values[0], values[1], 0, 0};
    return Load<Values>(reinterpret_cast<const char*>(values));
  }

  // The sum of a run of short rows, kept in registers.
  void TakeSumOfRun(A* sums, int32_t from, int32_t to) const {
    constexpr int64_t kVectors = (Width::value + kLanes - 1) / kLanes;
    Values totals[kVectors] = {};
    for (int64_t i = from; i < to; ++i) {
      for (int64_t v = 0; v < kVectors; ++v) totals[v] += LoadLanes(i, v);
    }
    std::memcpy(sums, totals, width * sizeof(float));
  }

  // The min or max of a run of short rows. Take's care for NaN makes each step wait several cycles for the last,
  // so this leaves NaN out, and returns false if it met one.
  bool TakeExtremeOfRun(A* sums, int32_t* arg, int32_t from, int32_t to) const {
    constexpr int64_t kVectors = (Width::value + kLanes - 1) / kLanes;
    Values best[kVectors];
    Positions best_at[kVectors];
    for (int64_t v = 0; v < kVectors; ++v) {
      best[v] = LoadLanes(from, v);
      best_at[v] = Positions{} + from;
    }
    Positions is_nan{}, at = Positions{} + from;
    for (int64_t i = from; i < to; ++i, at += 1) {
      for (int64_t v = 0; v < kVectors; ++v) {
        const Values x = LoadLanes(i, v), before = best[v];
        is_nan |= x != x;
        best[v] = kReduction == Reduction::kMax ? (x > before ? x : before) : (x < before ? x : before);
        best_at[v] = (kReduction == Reduction::kMax ? best[v] > before : best[v] < before) ? at : best_at[v];
      }
    }
    if (is_nan[0] | is_nan[1] | is_nan[2] | is_nan[3]) return false;
    std::memcpy(sums, best, width * sizeof(float));
    std::memcpy(arg, best_at, width * sizeof(int32_t));
    return true;
  }

  void TakeRun(A* sums, int32_t* arg, int32_t from, int32_t to) const {
    if constexpr (kHasArg && !std::is_integral_v<Width>) {
      if (from < to && weights == nullptr && TakeExtremeOfRun(sums, arg, from, to)) return;
    } else if constexpr (!std::is_integral_v<Width>) {
      if (weights == nullptr) return TakeSumOfRun(sums, from, to);
    }
    for (int64_t i = from; i < to; ++i) {
      // The processor's own prefetch stops at the end of each page.
      const char* const ahead = reinterpret_cast<const char*>(Row(i)) + 4096;
      for (uint64_t line = 0; line < width * sizeof(T); line += 64) __builtin_prefetch(ahead + line);
      Take(sums, arg, i);
    }
  }

  // A `divisor` above 1 makes the sum a mean. Integers round towards minus infinity.
  void Finish(const A* sums, T* out, int64_t divisor) const {
    if (divisor <= 1) {
      for (int64_t k = 0; k < width; ++k) out[k] = static_cast<T>(sums[k]);
    } else if constexpr (std::is_integral_v<T>) {
      for (int64_t k = 0; k < width; ++k) out[k] = sums[k] / divisor - (sums[k] % divisor < 0);
    } else {
      for (int64_t k = 0; k < width; ++k) out[k] = static_cast<T>(sums[k] / static_cast<A>(divisor));
    }
  }

  // By mask, because a branch on random data is mispredicted.
  template <class V>
  static V Select(bool condition, V yes, V no) {
    using Bits = std::conditional_t<sizeof(V) == 8, int64_t, int32_t>;
    const Bits mask = -static_cast<Bits>(condition);
    return std::bit_cast<V>((std::bit_cast<Bits>(yes) & mask) | (std::bit_cast<Bits>(no) & ~mask));
  }

  const T* Row(int64_t position) const { return src + (rows ? rows[position] : position) * width; }

  Width width;
  const T* src;
  Indices rows;
  const T* weights;
  int32_t none;
};

// Segment after segment: each output is written once, and rows are read wherever they lie.
template <class T, Reduction kReduction, class Width>
void ReduceGrouped(const ReduceJob& job, const Fold<T, kReduction, Width>& shared_fold, const Workers& workers) {
  using A = Accumulator<T>;
  constexpr bool kFixed = !std::is_integral_v<Width>;
  constexpr int64_t kLongestFixed = 16;
  const Grouping grouping(job.form, job.segments, job.num_positions, job.num_segments, workers);
  SplitSegments(grouping.offsets(), job.num_segments, job.width * sizeof(T), workers, [&](int64_t first, int64_t last) {
    std::vector<A> long_sums(kFixed ? 0 : job.width);
    Vectorized([&] {
      const auto fold = shared_fold;
      const Indices offsets = grouping.offsets();
      const int32_t* const order = grouping.order();
      const auto position = [&](int64_t i) { return order ? order[i] : i; };
      const bool jumps = order || fold.rows;
      const int64_t distance = PrefetchDistance(fold.width * sizeof(T)), end = offsets[last];
      for (int64_t segment = first; segment < last; ++segment) {
        A short_sums[kLongestFixed];
        int32_t short_arg[kLongestFixed];
        A* const sums = kFixed ? short_sums : long_sums.data();
        int32_t* const arg = kFixed || !fold.kHasArg ? short_arg : job.arg + segment * fold.width;
        const int64_t from = offsets[segment], to = offsets[segment + 1];
        fold.Start(sums, arg);
        if (jumps) {
          for (int64_t i = from; i < to; ++i) {
            if (i + distance < end) PrefetchRow(fold.Row(position(i + distance)), fold.width);
            fold.Take(sums, arg, position(i));
          }
        } else {
          fold.TakeRun(sums, arg, from, to);
        }
        fold.Finish(sums, static_cast<T*>(job.out) + segment * fold.width, job.counts ? to - from : 1);
        if (kFixed && fold.kHasArg) std::copy_n(arg, int64_t{fold.width}, job.arg + segment * fold.width);
        if (job.counts) job.counts[segment] = to - from;
      }
    });
  });
}

// Position after position, straight into the output, which saves sorting an index that is in no order.
// Each thread scans the whole index, and owns every so-manieth run of segments.
template <class T, Reduction kReduction, class Width>
void ReduceInPlace(const ReduceJob& job, const Fold<T, kReduction, Width>& shared_fold, const Workers& workers) {
  constexpr int kRunBits = 6;
  constexpr int64_t kRun = 1 << kRunBits, kChunk = 2048;
  const int64_t owners =
      std::bit_floor<uint64_t>(job.width < 4 ? 1 : workers.ThreadsFor(job.num_positions * job.width));
  workers.Run(owners, [&](int64_t owner) {
    Vectorized([&] {
      const auto fold = shared_fold;
      const Indices index = job.segments;
      T* const out = static_cast<T*>(job.out);
      int32_t *const all_arg = job.arg, *const counts = job.counts;
      const auto arg = [&](int64_t segment) { return fold.kHasArg ? all_arg + segment * fold.width : nullptr; };
      const auto for_own_segments = [&](auto body) {
        for (int64_t run = owner * kRun; run < job.num_segments; run += owners * kRun) {
          for (int64_t segment = run; segment < std::min(run + kRun, job.num_segments); ++segment) body(segment);
        }
      };
      const auto take = [&](int64_t position) {
        const int64_t segment = index[position];
        fold.Take(out + segment * fold.width, arg(segment), position);
        if (counts) ++counts[segment];
      };

      for_own_segments([&](int64_t segment) {
        fold.Start(out + segment * fold.width, arg(segment));
        if (counts) counts[segment] = 0;
      });
      if (fold.width < 4) {
        for (int64_t position = 0, end = job.num_positions; position < end; ++position) take(position);
      }
      const int64_t distance = PrefetchDistance(fold.width * sizeof(T));
      for (int64_t start = 0; fold.width >= 4 && start < job.num_positions; start += kChunk) {
        int32_t own[kChunk];
        int64_t count = 0;
        for (int64_t position = start, end = std::min(start + kChunk, job.num_positions); position < end; ++position) {
          own[count] = position;
          count += (index[position] >> kRunBits & (owners - 1)) == owner;
        }
        for (int64_t i = 0; i < count; ++i) {
          const int32_t soon = own[std::min(i + distance, count - 1)];
          PrefetchRow(fold.Row(soon), fold.width);
          PrefetchRow(out + index[soon] * fold.width, fold.width);
          if (fold.kHasArg) PrefetchRow(arg(index[soon]), fold.width);
          take(own[i]);
        }
      }
      if (counts == nullptr) return;
      for_own_segments([&](int64_t s) { fold.Finish(out + s * fold.width, out + s * fold.width, counts[s]); });
    });
  });
}

// The min or max of single floats, in two passes with no branch and no long wait between steps: one for each
// segment's value, and one backwards for its first position. Returns false if it met a NaN.
template <Reduction kReduction, class Index>
bool ExtremesOfSingles(const ReduceJob& job, const Index* index) {
  constexpr bool kIsMax = kReduction == Reduction::kMax;
  const float* const src = static_cast<const float*>(job.src);
  float* const out = static_cast<float*>(job.out);
  const int32_t count = job.num_positions;
  std::fill_n(out, job.num_segments, (kIsMax ? -1 : 1) * std::numeric_limits<float>::infinity());
  bool has_nan = false;
  for (int32_t position = 0; position < count; ++position) {
    const float x = src[position], best = out[index[position]];
    has_nan |= x != x;
    out[index[position]] = kIsMax ? (x > best ? x : best) : (x < best ? x : best);
  }
  if (has_nan) return false;
  std::fill_n(job.arg, job.num_segments, count);
  constexpr int32_t kChunk = 1024;
  for (int32_t end = count; end > 0; end -= kChunk) {
    int32_t winners[kChunk], found = 0;
    for (int32_t position = end - 1; position >= std::max(end - kChunk, 0); --position) {
      winners[found] = position;
      found += src[position] == out[index[position]];
    }
    for (int32_t i = 0; i < found; ++i) job.arg[index[winners[i]]] = winners[i];
  }
  for (int64_t segment = 0; segment < job.num_segments; ++segment) {
    if (job.arg[segment] == count) out[segment] = 0;
  }
  return true;
}

// Sorting pays once rows are long and the output has outgrown the cache.
bool SuitsInPlace(const ReduceJob& job) {
  const int64_t row_bytes = job.width * SizeOf(job.dtype);
  return job.form == SegmentForm::kIndex && (row_bytes <= 128 || job.num_segments * row_bytes <= 4 << 20);
}

template <class T, Reduction kReduction>
void ReduceAs(const ReduceJob& job, const Workers& workers) {
  const auto run = [&]<class Width>(Width width) {
    const Fold<T, kReduction, Width> fold{width, static_cast<const T*>(job.src), job.rows,
                                          static_cast<const T*>(job.weights), static_cast<int32_t>(job.num_positions)};
    if constexpr (std::is_same_v<T, Accumulator<T>>) {
      if (SuitsInPlace(job)) return ReduceInPlace(job, fold, workers);
    }
    ReduceGrouped(job, fold, workers);
  };
  // Each fixed width is another copy to compile, so only the usual type gets them.
  if constexpr (std::is_same_v<T, float> && kReduction != Reduction::kMul) {
    bool is_done = false;
    if (kReduction != Reduction::kSum && job.width == 1 && SuitsInPlace(job) && !job.rows && !job.weights) {
      job.segments.Typed([&](const auto* index) { is_done = ExtremesOfSingles<kReduction>(job, index); });
    }
    if (!is_done) WithWidth(job.width, run);
  } else {
    run(job.width);
  }
}

}  // namespace

bool HoldsBounds(const ReduceJob& job) {
  bool is_in_place = false;
  WithElement(job.dtype, [&]<class T>(T) { is_in_place = std::is_same_v<T, Accumulator<T>> && SuitsInPlace(job); });
  return !is_in_place && job.form != SegmentForm::kPointer;
}

void Reduce(const ReduceJob& job, const Workers& workers) {
  WithElement(job.dtype, [&]<class T>(T) {
    if (job.reduction == Reduction::kMul) return ReduceAs<T, Reduction::kMul>(job, workers);
    if (job.reduction == Reduction::kMin) return ReduceAs<T, Reduction::kMin>(job, workers);
    if (job.reduction == Reduction::kMax) return ReduceAs<T, Reduction::kMax>(job, workers);
    ReduceAs<T, Reduction::kSum>(job, workers);  // With `counts`, it is the mean.
  });
}

}  // namespace tfcurva
