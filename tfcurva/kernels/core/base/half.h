// The two 16-bit floats, converted without branches so that loops over them vectorise. Narrowing rounds to even.
#pragma once
#include <bit>
#include <cstdint>

namespace tfcurva {

class BFloat16 {
 public:
  BFloat16() = default;
  explicit BFloat16(float value) {
    const uint32_t bits = std::bit_cast<uint32_t>(value);
    bits_ = value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_;
};

class Float16 {
 public:
  Float16() = default;
  explicit Float16(float value) {
    const uint32_t bits = std::bit_cast<uint32_t>(value), magnitude = bits & 0x7fffffff;
    const uint32_t normal = (magnitude - kBiasGap + 0xfff + (magnitude >> 13 & 1)) >> 13;
    // The last place of 0.5f is the smallest half, so this sum does the rounding.
    const uint32_t tiny = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) - 0x3f000000;
    const uint32_t finite = magnitude < 0x38800000 ? tiny : normal;
    bits_ = (bits >> 16 & 0x8000) | (magnitude > 0x7f800000 ? 0x7e00 : magnitude >= 0x47800000 ? 0x7c00 : finite);
  }
  operator float() const {
    const int32_t magnitude = bits_ & 0x7fff;
    const uint32_t tiny = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
    const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 2 * kBiasGap : kBiasGap);
    const uint32_t is_tiny = -static_cast<uint32_t>(magnitude < 0x400);
    return std::bit_cast<float>((tiny & is_tiny) | (normal & ~is_tiny) | (bits_ & 0x8000u) << 16);
  }

 private:
  static constexpr uint32_t kBiasGap = (127 - 15) << 23;
  uint16_t bits_;
};

}  // namespace tfcurva
