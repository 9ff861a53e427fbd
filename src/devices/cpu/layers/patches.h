#pragma once

#include <vector>

#include "devices/cpu/layers/layer.h"
#include "devices/cpu/layers/stack.h"

namespace tercel::cpu {

/// A convolution's input as the left matrix of a product, in which a pixel's row is its window.
///
/// Unless the window is a single tap, a block's input is first copied into a patch with its padding. The product then
/// meets no border, each row of the window is one segment, and the copy takes any layout: it is all that a first layer
/// on three planes needs.
class Patches {
 public:
  /// What the matrix is made of. Halves are codes less their zero point, as i16.
  enum class Elements { floats, bytes, halves };

  /// How many columns of the matrix are sure to be adjacent, if a window has `channels`. That does not depend on the
  /// input's size, so weights that are packed to suit it serve all sizes.
  static int64_t adjacent_columns(const Conv& op, int64_t channels);

  /// Asks for the convolution's input.
  static void read(LayerSite& site, Elements elements = Elements::floats);

  /// A window has `channels` channels, and a product takes about `part_pixels` of them at a time.
  Patches(const LayerSite& site, int64_t channels, int64_t part_pixels, Elements elements = Elements::floats);

  int64_t scratch_floats() const;
  int64_t part_pixels() const { return part_pixels_; }
  /// No part has more.
  int64_t most_part_pixels() const { return std::min(part_pixels_ * 5 / 2, stack_.extent().pixels()); }

  /// Where columns of the matrix lie in a row.
  int64_t offset_of(int64_t column) const { return offset_of_tap(column / patch_.channels) + column % patch_.channels; }
  std::vector<Segment> segments(Range columns) const;

  /// Share `index` of `count` of the floats that are likely to be read after those of `left`, for fetching ahead.
  std::span<const float> following(const LeftRows& left, int64_t pixels, int64_t index, int64_t count) const;

  /// Cuts `box` into blocks whose windows fit one patch.
  void for_each_block(const Box& box, std::span<const Image> operands, const Image& result,
                      FunctionRef<void(const Box& block)> body) const;

  /// An input, and the code that stands for zero if it has codes.
  struct Source {
    Image image;
    int zero = 0;
  };

  /// Cuts `block` into parts, which have several rows only if that is `allowed`.
  void for_each_part(const Box& block, const Source& input, bool allowed, float* scratch,
                     FunctionRef<void(Box part, const LeftRows& left)> body) const;

 private:
  int64_t taps() const { return op_.rows.size * op_.columns.size; }
  int64_t offset_of_tap(int64_t tap) const;
  Image strided(Image image) const;
  int64_t element_size() const { return elements_ == Elements::floats ? 4 : elements_ == Elements::halves ? 2 : 1; }
  void copy_padded(const Source& from, const Box& all, Box inside, const Image& to) const;
  Image stage(const Box& block, const Source& input, float* scratch) const;
  int64_t floats_of_patch() const;
  /// `block` is in one image, whose rows start at `top` in the stack.
  void for_each_part_of_image(Box block, int64_t top, const Source& input, bool allowed, float* scratch,
                              FunctionRef<void(Box part, const LeftRows& left)> body) const;

  const Kernels& kernels_;
  Conv op_;
  Elements elements_;
  Stack stack_;
  int64_t part_pixels_;
  bool stages_;
  bool by_tap_ = false;
  int64_t joined_images_ = 1;  ///< How many of a stack's a part has.
  Extent block_;
  Extent patch_;
};

/// Whether the pixels of `block` lie at even steps in `result` and in the addend, as those of one product must.
inline bool has_even_steps(const Box& block, const Image& result, const Finish& finish) {
  const int64_t columns = block.columns.size();
  return result.is_seamless(columns) && (finish.addend == nullptr || finish.addend->is_seamless(columns));
}

/// The result, start and finish of one in a series of products. The first takes the bias and the addend, which may lie
/// where the result goes, and the others add to the result.
Product product_into(const Image& result, const Box& part, const float* bias, const Finish& finish, size_t pass,
                     size_t passes);

}  // namespace tercel::cpu
