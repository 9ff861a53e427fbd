#pragma once

#include "devices/cpu/layers/layer.h"
#include "devices/cpu/layers/stack.h"

namespace tercel::cpu {

/// How Winograd's method goes through a convolution's tiles: a batch at a time, which stays in the cache from the first
/// transform to the last.
class TileBatches {
 public:
  /// Each place of a tile takes `input_words` and `output_words` of four bytes, and all the weights `weight_words`.
  TileBatches(const LayerSite& site, const Stack& stack, int64_t tile, int64_t input_words, int64_t output_words,
              int64_t weight_words)
      : op_(*site.value().as<Conv>()), stack_(stack), tile_(tile), input_words_(input_words) {
    const Extent result = stack.result;
    const int64_t cache = site.kernels().cache_floats;
    // Weights that do not stay in the cache beside a batch have to serve enough tiles to hide their fetching.
    const int64_t fewest = weight_words > cache / 2 ? 24 : 12;
    const int64_t usual =
        std::clamp<int64_t>(cache / 3 / (places() * (input_words + output_words)) / 6 * 6, fewest, 48);
    most_ = std::min(usual + usual / 3, stack.images * ceil_div(result.rows, tile) * ceil_div(result.columns, tile));
  }

  int64_t places() const { return (tile_ + op_.rows.size - 1) * (tile_ + op_.columns.size - 1); }
  int64_t most_tiles() const { return most_; }
  int64_t place_stride(int64_t tile_stride) const { return staggered(most_ * tile_stride); }

  /// Calls `body(in)` for each batch of the tiles of `box`. Its channels are not set.
  template <class Body>
  void for_each(const Box& box, const Image& input, float* matrices, const Body& body) const {
    const int64_t across = ceil_div(box.columns.size(), tile_);
    const Box own = within_image(box);
    const int64_t down = ceil_div(own.rows.size(), tile_);
    const Range images =
        stack_.has_seams ? Range{box.rows.begin / own.rows.end, box.rows.end / own.rows.end} : Range{0, 1};
    const Range tiles{images.begin * down * across, images.end * down * across};
    const int64_t batches = ceil_div(tiles.size(), most_);
    const Box reach{reach_of(op_.rows, own.rows), reach_of(op_.columns, own.columns)};
    for (int64_t batch = 0; batch < batches; ++batch) {
      body(WinogradTiles{input, reach, stack_.input, across, piece_of(tiles, batch, batches), matrices,
                         place_stride(input_words_), input_words_, down, stack_.input.rows});
    }
  }

  /// The same tiles as `in`, of the result.
  WinogradTiles results_of(const WinogradTiles& in, const Box& box, const Image& result, float* matrices) const {
    return {result,        within_image(box), {}, in.tiles_across, in.tiles, matrices, 0, 0,
            in.tiles_down, stack_.result.rows};
  }

  /// Calls `body(part, first)` for each part of `box` that tiles side by side in a batch cover, from its tile `first`
  /// on.
  template <class Body>
  void for_each_row(const Box& box, const WinogradTiles& batch, const Body& body) const {
    for (int64_t first = batch.tiles.begin; first < batch.tiles.end;) {
      const int64_t column = first % batch.tiles_across;
      const int64_t count = std::min(batch.tiles_across - column, batch.tiles.end - first);
      const auto [image, row] = std::div(first / batch.tiles_across, batch.tiles_down);
      body(Box{box.rows.from(box.rows.begin + row * tile_, tile_).moved(image * stack_.result.rows),
               box.columns.from(box.columns.begin + column * tile_, count * tile_), box.channels},
           first - batch.tiles.begin);
      first += count;
    }
  }

 private:
  Box within_image(const Box& box) const { return stack_.has_seams ? Box::all_of(stack_.result) : box; }

  Conv op_;
  Stack stack_;
  int64_t tile_;
  int64_t input_words_;
  int64_t most_;
};

}  // namespace tercel::cpu
