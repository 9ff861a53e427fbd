#pragma once

#include <random>

#include "quantize/products.h"

namespace tercel::quantize {

/// The mean products of the numbers in a product's windows, over any number of samples. They say how errors in the
/// weights add up or cancel. Only those within blocks of a window are kept, which bounds the time and the memory.
class RunningMoments {
 public:
  explicit RunningMoments(const Product& product);

  /// Takes some of the input's windows, at random.
  void add(const Tensor& input);

  /// Must come after the last `add`, and before the rest is used.
  void finish();

  int64_t windows() const { return windows_; }
  int64_t block_size() const { return block_size_; }
  /// Of each group.
  int64_t blocks() const { return blocks_; }

  /// A square matrix. The last block may have zeros past the window's end.
  std::span<const float> block(int64_t group, int64_t index) const {
    return sums_.values<float>().subspan((group * blocks_ + index) * block_size_ * block_size_,
                                         block_size_ * block_size_);
  }

  /// Of the numbers in one place of the windows.
  float mean_square(int64_t group, int64_t place) const {
    return block(group, place / block_size_)[place % block_size_ * (block_size_ + 1)];
  }

 private:
  void take_window(const Tensor& input, int64_t pixel);
  void add_waiting();

  const Product* product_;
  int64_t blocks_;
  int64_t block_size_;
  Tensor sums_;
  Tensor waiting_;  ///< [blocks of all groups, windows, block size].
  int64_t waiting_count_ = 0;
  int64_t windows_ = 0;
  std::minstd_rand random_;
};

}  // namespace tercel::quantize
