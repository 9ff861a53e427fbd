#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>

#include "tercel/export.h"

namespace tercel {

/// The sizes of a tensor's axes, outermost first. Held inline, so copying one never allocates.
class TERCEL_API Shape {
 public:
  using value_type = std::int64_t;
  using const_iterator = const std::int64_t*;

  static constexpr int kMaxRank = 12;

  /// A scalar's shape.
  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dims) : Shape(dims.begin(), dims.end()) {}
  template <std::input_iterator Iterator>
  Shape(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<std::int64_t>(*first));
  }

  int rank() const { return rank_; }

  /// The product of the sizes. Throws if one is negative or the product overflows.
  std::int64_t elements() const;

  /// A negative axis counts from the end. The axis must exist.
  std::int64_t operator[](int axis) const { return dims_[axis < 0 ? axis + rank_ : axis]; }
  std::int64_t& operator[](int axis) { return dims_[axis < 0 ? axis + rank_ : axis]; }

  /// Throws past `kMaxRank`.
  void push_back(std::int64_t dim) {
    if (rank_ == kMaxRank) refuse_rank();
    dims_[rank_++] = dim;
  }

  const std::int64_t* begin() const { return dims_.data(); }
  const std::int64_t* end() const { return dims_.data() + rank_; }
  std::int64_t* begin() { return dims_.data(); }
  std::int64_t* end() { return dims_.data() + rank_; }

  friend bool operator==(const Shape& a, const Shape& b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }

 private:
  [[noreturn]] static void refuse_rank();

  std::array<std::int64_t, kMaxRank> dims_{};
  int rank_ = 0;
};

/// "[1,3,224,224]".
TERCEL_API std::string to_string(const Shape& shape);

}  // namespace tercel
