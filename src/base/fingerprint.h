#pragma once

#include <bit>
#include <compare>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "base/shape.h"

namespace tercel {

/// A 128-bit digest of how something is made: wide enough that equal fingerprints are taken to mean equal things.
class Fingerprint {
 public:
  template <class... Parts>
  static Fingerprint of(const Parts&... parts) {
    Fingerprint result;
    (result.add(parts), ...);
    return result;
  }

  template <class T>
    requires std::is_integral_v<T> || std::is_enum_v<T>
  void add(T value) {
    const auto word = static_cast<std::uint64_t>(value);
    low_ = stir(low_ ^ word, 0x9E3779B97F4A7C15);
    high_ = stir(high_ + word, 0xD6E8FEB86659FD93) + low_;
  }
  void add(double value) { add(std::bit_cast<std::uint64_t>(value)); }
  void add(const Fingerprint& other) {
    add(other.low_);
    add(other.high_);
  }
  void add(const Dims& dims) {
    add(dims.rank());
    for (const int64_t dim : dims) add(dim);
  }
  void add(const TensorType& type) {
    add(type.dtype);
    add(type.shape);
  }
  void add(std::string_view text) { add(std::as_bytes(std::span(text))); }
  void add(std::span<const std::byte> bytes) {
    add(bytes.size());
    for (size_t at = 0; at < bytes.size(); at += 8) {
      std::uint64_t word = 0;
      std::memcpy(&word, &bytes[at], std::min<size_t>(8, bytes.size() - at));
      add(word);
    }
  }

  friend auto operator<=>(const Fingerprint&, const Fingerprint&) = default;

  struct Hash {
    size_t operator()(const Fingerprint& fingerprint) const noexcept { return fingerprint.high_; }
  };

 private:
  /// A bijection in which every bit of `word` reaches every bit of the result.
  static std::uint64_t stir(std::uint64_t word, std::uint64_t odd) {
    word = (word ^ (word >> 32)) * odd;
    return (word ^ (word >> 29)) * odd + odd;
  }

  std::uint64_t low_ = 1;
  std::uint64_t high_ = 2;
};

}  // namespace tercel
