#pragma once

#include <iterator>

#include "devices/cuda/kernels/fixed_epilogue.h"
#include "devices/cuda/kernels/slide.h"
#include "devices/cuda/kernels/tensor_cores.h"

namespace tercel::cuda {

/// The pixels by channels that one block of a convolution makes, and how its warps share them.
struct ConvTile {
  /// How much of each window and filter a block fetches at a time: a line of the cache.
  static constexpr int kStepBytes = 2 * kSlabBytes;
  /// In shared memory. The spare pack puts eight rows into different banks.
  static constexpr int kPitchBytes = kStepBytes + kPackBytes;
  static constexpr int kSpareSums = 8;

  constexpr int shared_bytes(int steps) const {
    const int for_factors = (steps < stages ? steps : stages) * (pixels + channels) * kPitchBytes;
    const int for_sums = pixels * (channels + kSpareSums) * static_cast<int>(sizeof(float));
    return pixels * kPackBytes + (for_factors > for_sums ? for_factors : for_sums);
  }

  int pixels;
  int channels;
  int warps_across;
  int warps_deep;       ///< With 2, each takes one slab of a step. That leaves it more sums for each factor it loads.
  int stages;           ///< Steps in shared memory. All but one are being fetched.
  int resident_blocks;  ///< That a multiprocessor's registers must have room for.
};

/// Convolution as an implicit GEMM: a block gathers the windows of its pixels into shared memory, a step at a time.
struct ConvKernel {
  static constexpr ConvTile kTiles[]{{192, 64, 2, 1, 2, 2}, {128, 64, 2, 1, 3, 2}, {64, 64, 2, 2, 4, 2},
                                     {256, 32, 1, 1, 2, 2}, {192, 32, 1, 2, 3, 2}, {128, 32, 1, 1, 3, 3},
                                     {64, 32, 2, 2, 4, 3},  {128, 16, 1, 2, 3, 3}};

  template <Math kMath, int kIndex>
  struct Instance;

  void specialize(const auto& visit) const;
  void addresses(const auto& visit) { visit(x), visit(weights), epilogue.addresses(visit); }

  int blocks = 0;
  int shared_bytes = 0;
  Math math{};
  int tile = 0;

  // A block's number has these digits, and then that of its part.
  Divisor tiles_across;
  Divisor groups;
  Divisor tiles_down;
  /// A long sum for few pixels is cut into parts. Part `p` goes to the result's rows from `p * pixels` on.
  int steps_of_part = 0;

  Address x;
  bool has_packs = false;  ///< Otherwise `x` may have any strides, and be f32 for any `math`.
  Slide down;
  Slide across;
  int image_pitch = 0;
  int channel_pitch = 1;
  Divisor inputs;  ///< Channels of a group.
  Divisor taps_across;
  int depth = 0;  ///< A window's elements.

  Address weights;  ///< [outputs, rows, columns, inputs], with zeros after each output's to fill its last step.
  int steps = 0;

  // Of the result:
  int pixels = 0;
  Divisor width;
  Divisor height;
  int outputs = 0;  ///< Channels of a group.
  FixedEpilogue epilogue;
};

template <Math kMath, int kIndex>
struct ConvKernel::Instance : ConvKernel {
  using T = ElementOf<kMath>;
  static constexpr int kPixels = kTiles[kIndex].pixels;
  static constexpr int kChannels = kTiles[kIndex].channels;
  static constexpr int kStages = kTiles[kIndex].stages;
  static constexpr int kResidentBlocks = kTiles[kIndex].resident_blocks;
  static constexpr int kWarpsAcross = kTiles[kIndex].warps_across;
  static constexpr int kWarpsDeep = kTiles[kIndex].warps_deep;
  static constexpr int kWarpsOfSlab = kBlockWarps / kWarpsDeep;
  static constexpr int kDown = kPixels * kWarpsAcross / kWarpsOfSlab / Fragment::kRows;
  static constexpr int kAcross = kChannels / kWarpsAcross / Fragment::kColumns;

  static constexpr int kWidth = kPackWidth<T>;
  static constexpr int kSlab = kSlabBytes / sizeof(T);
  static constexpr int kPitch = ConvTile::kPitchBytes / sizeof(T);
  static constexpr int kStep = ConvTile::kStepBytes / sizeof(T);
  static constexpr int kPacksOfStep = kStep / kWidth;
  static constexpr int kRowsAtOnce = kBlockThreads / kPacksOfStep;
  static constexpr int kTurns = kPixels / kRowsAtOnce;
  static constexpr int kWeightTurns = (kChannels + kRowsAtOnce - 1) / kRowsAtOnce;

  /// A window's top left corner, and its index in `x`.
  struct alignas(kPackBytes) Corner {
    int row;
    int column;
    int index;
  };
  struct Stage {
    T x[kPixels][kPitch];
    T weights[kChannels][kPitch];
  };
  struct Shared {
    Corner corners[kPixels];
    union {
      Stage stages[kStages];
      float sums[kPixels][kChannels + ConvTile::kSpareSums];
    };
  };

  static_assert(sizeof(Shared) == kTiles[kIndex].shared_bytes(kStages));

  /// What a block makes.
  struct Share {
    int pixel;
    int channel;
    int group;
    int part;
  };

  /// Where a thread is in its rows of the two factors.
  struct Cursor {
    int place;            ///< In a window, or in a filter.
    int next_pixel;       ///< The place from which `starts` is out of date.
    int starts[kTurns];   ///< Plus `place`, the index in `x`.
    unsigned are_inside;  ///< A bit for each turn.
  };

  TERCEL_KERNEL_CODE Share share_of(int block) const {
    Share share{.part = block};
    share.channel = tiles_across.take(share.part) * kChannels;
    share.group = groups.take(share.part);
    share.pixel = tiles_down.take(share.part) * kPixels;
    return share;
  }

  TERCEL_KERNEL_CODE const T* filter_of(const Share& share, int within) const {
    return weights.as<T>() + (share.group * outputs + lesser(share.channel + within, outputs - 1)) * steps * kStep;
  }

  template <class Block>
  TERCEL_KERNEL_CODE void operator()(const Block& block, Shared& shared) const {
    const Share share = share_of(block.index);
    block.each([&](int thread) {
      if (thread < kPixels) shared.corners[thread] = corner_of(share, thread);
    });

    const bool has_nan = multiply<kMath>(block, shared, share);
    if constexpr (kMath == Math::split_f32) {
      // Splitting turns an infinity into NaN.
      if (block.any(has_nan)) multiply<Math::f32>(block, shared, share);
    }
    block.sync();
    block.threads([&](int thread) {
      epilogue.has_packs ? finish<kWidth>(thread, shared, share) : finish<1>(thread, shared, share);
    });
  }

  /// Leaves the sums in shared memory, and returns whether one of the caller's own is NaN.
  template <Math kWith, class Block>
  TERCEL_KERNEL_CODE bool multiply(const Block& block, Shared& shared, const Share& share) const {
    const int first = share.part * steps_of_part;
    const int count = lesser(steps_of_part, steps - first);
    PerThread<Cursor> cursors;
    block.threads([&](int thread) { cursors[thread] = {.place = first * kStep + column_of(thread)}; });
    PerWarp<Fragment[kDown][kAcross]> sums{};

    TERCEL_DO_NOT_UNROLL
    for (int ahead = 0, free = 0; ahead < count + kStages - 1; ++ahead) {
      const bool has_step = ahead >= kStages - 1;
      if (has_step) wait_for_copies<kStages - 2>(), block.sync();
      if (ahead < count) {
        block.threads([&](int thread) { fetch(thread, cursors[thread], share, shared.corners, shared.stages[free]); });
      }
      end_batch_of_copies();
      free = free + 1 == kStages ? 0 : free + 1;
      if (!has_step) continue;
      const Stage& oldest = shared.stages[free];
      block.warps([&](int warp) {
        if (share.pixel + top_of(warp) >= pixels || share.channel + left_of(warp) >= outputs) return;
        const int left = depth - (first + ahead - (kStages - 1)) * kStep;
        unrolled<kStep / kSlab / kWarpsDeep>([&](int turn) {
          const int start = (turn * kWarpsDeep + slab_of(warp)) * kSlab;
          if (start >= left) return;
          add_products<kWith>(sums[warp], &oldest.x[0][0] + top_of(warp) * kPitch + start,
                              &oldest.weights[0][0] + left_of(warp) * kPitch + start, kPitch);
        });
      });
    }

    bool has_nan = false;
    unrolled<kWarpsDeep>([&](int slab) {
      block.sync();
      block.warps([&](int warp) {
        if (slab_of(warp) == slab) has_nan |= deposit(sums[warp], warp, slab > 0, shared);
      });
    });
    return has_nan;
  }

  TERCEL_KERNEL_CODE static bool deposit(const Fragment (&sums)[kDown][kAcross], int warp, bool adds, Shared& shared) {
    bool has_nan = false;
    unrolled<kDown * kAcross>([&](int index) {
      const int top = top_of(warp) + index / kAcross * Fragment::kRows;
      const int left = left_of(warp) + index % kAcross * Fragment::kColumns + Fragment::column(0);
      unrolled<Fragment::kOwnRows>([&](int i) {
        float* to = &shared.sums[top + Fragment::row(i)][left];
        auto own = sums[index / kAcross][index % kAcross].rows[i];
        const auto before = adds ? load_pack<Fragment::kOwnColumns>(to) : own;
        unrolled<Fragment::kOwnColumns>([&](int j) {
          has_nan |= std::isnan(own.of[j]);
          if (adds) own.of[j] += before.of[j];
        });
        store_pack(to, own);
      });
    });
    return has_nan;
  }

  // A warp's place in the tile.
  TERCEL_KERNEL_CODE static int top_of(unsigned warp) {
    return static_cast<int>(warp % kWarpsOfSlab / kWarpsAcross) * kDown * Fragment::kRows;
  }
  TERCEL_KERNEL_CODE static int left_of(unsigned warp) {
    return static_cast<int>(warp % kWarpsAcross) * kAcross * Fragment::kColumns;
  }
  TERCEL_KERNEL_CODE static int slab_of(unsigned warp) {
    return kWarpsDeep == 1 ? 0 : static_cast<int>(warp / kWarpsOfSlab);
  }

  // The pack that a thread copies.
  TERCEL_KERNEL_CODE static int row_of(unsigned thread) { return static_cast<int>(thread / kPacksOfStep); }
  TERCEL_KERNEL_CODE static int column_of(unsigned thread) { return static_cast<int>(thread % kPacksOfStep * kWidth); }

  // A pixel past the last lies in the padding.
  TERCEL_KERNEL_CODE Corner corner_of(const Share& share, int within) const {
    int pixel = share.pixel + within;
    if (pixel >= pixels) return {down.length, 0, 0};
    const int column = across.start_of(width.take(pixel));
    const int row = down.start_of(height.take(pixel));
    const int channel = share.group * inputs.value();
    return {row, column, pixel * image_pitch + row * down.pitch + column * across.pitch + channel * channel_pitch};
  }

  /// One element of any window.
  struct Tap {
    int row;
    int column;
    int channel;
    int offset;  ///< From the corner.
  };

  TERCEL_KERNEL_CODE Tap tap_at(int place) const {
    if (place >= depth) return {down.before + down.length, 0, 0, 0};
    const int channel = inputs.take(place);
    const int column = taps_across.take(place) * across.dilation;
    const int row = place * down.dilation;
    return {row, column, channel, row * down.pitch + column * across.pitch + channel * channel_pitch};
  }

  TERCEL_KERNEL_CODE bool is_inside(const Corner& corner, const Tap& tap) const {
    return down.is_inside(corner.row + tap.row) & across.is_inside(corner.column + tap.column);
  }

  TERCEL_KERNEL_CODE void fetch(int thread, Cursor& cursor, const Share& share, const Corner* corners,
                                Stage& stage) const {
    const int row = row_of(thread);
    const int column = column_of(thread);
    unrolled<kWeightTurns>([&](int turn) {
      const int own = turn * kRowsAtOnce + row;
      if (kChannels < kRowsAtOnce && own >= kChannels) return;
      // Rows past the last are zeros. Blocks that all read one row again would queue for it.
      start_copy<false>(&stage.weights[own][column], filter_of(share, own) + cursor.place,
                        share.channel + own < outputs);
    });
    if (has_packs) {
      if (cursor.place >= cursor.next_pixel) enter_pixel(cursor, corners + row);
      unrolled<kTurns>([&](int turn) {
        start_copy<true>(&stage.x[turn * kRowsAtOnce + row][column], x.as<T>() + (cursor.starts[turn] + cursor.place),
                         (cursor.are_inside >> turn & 1) != 0);
      });
    } else if (std::is_same_v<T, float> || x.dtype == DType::f32) {
      gather(thread, cursor.place - column, x.as<float>(), corners, stage);
    } else {
      gather(thread, cursor.place - column, x.as<T>(), corners, stage);
    }
    cursor.place += kStep;
  }

  // In the padding, the index stays within the image's first pixel.
  TERCEL_KERNEL_CODE void enter_pixel(Cursor& cursor, const Corner* corners) const {
    const Tap tap = tap_at(cursor.place);
    cursor.next_pixel = cursor.place - tap.channel + inputs.value();
    cursor.are_inside = 0;
    unrolled<kTurns>([&](int turn) {
      const Corner corner = corners[turn * kRowsAtOnce];
      const bool is_read = is_inside(corner, tap);
      cursor.starts[turn] = (is_read ? corner.index + tap.offset : 0) - cursor.place;
      cursor.are_inside |= (is_read ? 1U : 0U) << turn;
    });
  }

  /// A warp takes one pack of each window, since single elements lie closest in neighbouring windows.
  template <class Element>
  TERCEL_KERNEL_CODE void gather(unsigned thread, int place, const Element* elements, const Corner* corners,
                                 Stage& stage) const {
    const int column = static_cast<int>(thread / kRowsAtOnce * kWidth);
    if (place + column / kSlab * kSlab >= depth) return;
    Tap taps[kWidth];
    unrolled<kWidth>([&](int i) { taps[i] = tap_at(place + column + i); });
    TERCEL_DO_NOT_UNROLL
    for (int pair = 0; pair < kTurns; pair += 2) {
      Floats<kWidth> packs[2];
      const int row = pair * kRowsAtOnce + static_cast<int>(thread % kRowsAtOnce);
      unrolled<2>([&](int turn) {
        const Corner corner = corners[row + turn * kRowsAtOnce];
        unrolled<kWidth>([&](int i) {
          packs[turn].of[i] = is_inside(corner, taps[i]) ? widened(elements[corner.index + taps[i].offset]) : 0;
        });
      });
      unrolled<2>([&](int turn) { store_pack(&stage.x[row + turn * kRowsAtOnce][column], packs[turn]); });
    }
  }

  template <int kCount>
  TERCEL_KERNEL_CODE void finish(int thread, const Shared& shared, const Share& share) const {
    constexpr int kThreadsOfRow = kChannels / kCount;
    const int column = thread % kThreadsOfRow * kCount;
    if (share.channel + column >= outputs) return;
    const int rows = lesser(int{kPixels}, pixels - share.pixel);
    TERCEL_DO_NOT_UNROLL
    for (int row = thread / kThreadsOfRow; row < rows; row += kBlockThreads / kThreadsOfRow) {
      epilogue.finish<T>(share.part * pixels + share.pixel + row, share.group * outputs + share.channel + column,
                         load_pack<kCount>(&shared.sums[row][column]));
    }
  }
};

void ConvKernel::specialize(const auto& visit) const {
  with_constant<static_cast<int>(Math::f16) + 1>(
      static_cast<int>(math), [&]<int kMath>(std::integral_constant<int, kMath>) {
        with_constant<std::size(kTiles)>(tile, [&]<int kIndex>(std::integral_constant<int, kIndex>) {
          visit(Instance<static_cast<Math>(kMath), kIndex>{*this});
        });
      });
}

}  // namespace tercel::cuda
