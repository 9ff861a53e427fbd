#pragma once

#include "devices/cuda/kernels/quads.h"

namespace tercel::cuda {

/// A copy between tensors whose elements are adjacent along different axes. A tile passes through shared memory, so
/// that a warp both reads and writes neighbours.
struct TransposeKernel {
  static constexpr int kSide = 32;

  struct Shared {
    float tile[kSide][kSide + 1];  ///< The spare column puts a column's elements into different banks.
  };

  template <class Block>
  TERCEL_KERNEL_CODE void operator()(const Block& block, Shared& shared) const {
    const PerAxis place = tiles.place_of(block.index);
    const int columns = lesser(width - place.of[0] * kSide, int{kSide});
    const int rows = lesser(height - place.of[1] * kSide, int{kSide});
    const int source = tiles.offset_of(place, from.strides);
    const int target = tiles.offset_of(place, to.strides);
    constexpr int kWarps = kBlockThreads / kSide;
    block.each([&](int thread) {
      const int row = thread % kSide;
      TERCEL_UNROLL
      for (int turn = 0; turn < kSide / kWarps; ++turn) {
        const int column = turn * kWarps + thread / kSide;
        if (row < rows && column < columns)
          shared.tile[row][column] = load(from.first, source + column * from_pitch + row);
      }
    });
    block.each([&](int thread) {
      const int column = thread % kSide;
      TERCEL_UNROLL
      for (int turn = 0; turn < kSide / kWarps; ++turn) {
        const int row = turn * kWarps + thread / kSide;
        if (row < rows && column < columns) store(to.first, target + row * to_pitch + column, shared.tile[row][column]);
      }
    });
  }

  void addresses(const auto& visit) { visit(from.first), visit(to.first); }

  int blocks = 0;
  int width = 0;   ///< Along the axis that is adjacent in `to`.
  int height = 0;  ///< Along the one that is adjacent in `from`.
  int from_pitch = 0;
  int to_pitch = 0;
  Axes tiles;  ///< Across, down, and the other axes. The strides go from tile to tile.
  Strided from;
  Strided to;
};

}  // namespace tercel::cuda
