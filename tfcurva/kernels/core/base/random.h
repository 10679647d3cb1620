// Counter-based randomness: each draw is a pure function of a key and a position, so no result
// depends on threads or on the order of work. Changing a constant here changes every user's samples.
#pragma once
#include <bit>
#include <cstdint>

namespace tfcurva {

// The SplitMix64 finaliser: a bijection in which every input bit moves every output bit.
inline uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

inline constexpr uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

// Hashes the pair rather than adding it, so that (1, 0) does not replay (0, 1).
inline uint64_t Derive(uint64_t state, uint64_t counter) { return Mix(Mix(state + kGoldenGamma) ^ counter); }

// The int64[2] `seed` of the sampling ops. In a pipeline, `counter` holds the epoch and the batch.
struct Key {
  static constexpr int kBatchBits = 40;
  uint64_t seed = 0, counter = 0;

  static Key At(uint64_t seed, uint64_t epoch, uint64_t batch) { return {seed, epoch << kBatchBits | batch}; }
  uint64_t epoch() const { return counter >> kBatchBits; }
  uint64_t batch() const { return counter & ((uint64_t{1} << kBatchBits) - 1); }
  uint64_t State() const { return Derive(seed, counter); }
  bool operator==(const Key&) const = default;
};

class RandomStream {
 public:
  explicit RandomStream(uint64_t state) : state_(state) {}
  uint64_t Next() { return Mix(state_ += kGoldenGamma); }
  // Uniform on [0, bound), with a bias below bound / 2^64.
  uint64_t Below(uint64_t bound) { return static_cast<unsigned __int128>(Next()) * bound >> 64; }
  // Uniform on [0, 1).
  double Unit() { return static_cast<double>(Next() >> 11) * 0x1p-53; }

 private:
  uint64_t state_;
};

// A shuffle of [0, size) that needs no memory: a Feistel network, repeated until it lands in range.
class Permutation {
 public:
  Permutation(uint64_t size, uint64_t state) : size_(size) {
    // Halves narrower than three bits shuffle visibly unevenly.
    half_bits_ = size <= 64 ? 3 : (std::bit_width(size - 1) + 1) / 2;
    mask_ = (uint64_t{1} << half_bits_) - 1;
    for (int round = 0; round < kRounds; ++round) round_keys_[round] = Derive(state, round);
  }

  uint64_t Forward(uint64_t x) const { return Walk(x, false); }
  uint64_t Backward(uint64_t x) const { return Walk(x, true); }

 private:
  static constexpr int kRounds = 8;

  uint64_t Walk(uint64_t x, bool backward) const {
    do {
      uint64_t left = x >> half_bits_, right = x & mask_;
      for (int round = 0; round < kRounds; ++round) {
        const uint64_t mixed = left ^ (Mix(right + round_keys_[backward ? kRounds - 1 - round : round]) & mask_);
        left = right;
        right = mixed;
      }
      x = right << half_bits_ | left;
    } while (x >= size_);
    return x;
  }

  uint64_t size_, mask_, round_keys_[kRounds];
  int half_bits_;
};

}  // namespace tfcurva
