#pragma once

// The inner loops that turn rows of a frame into rows of an image, as one table for each SIMD target. Only `pick` reads
// the frame, so the others know no format.

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "frames/frame_job.h"
#include "tercel/dtype.h"

namespace tercel::cpu {

/// Rows between these kernels hold a multiple of this many pixels, so that no loop has a remainder.
inline constexpr int64_t kPixelGrain = 16;

/// Reads 16 bytes at `from` and writes them at `to`, in another order. The next one overwrites what is not wanted.
struct Shuffle {
  static constexpr int kBytes = 16;
  static constexpr int kBatch = 4;  ///< They come in multiples of this.

  std::array<std::uint8_t, kBytes> order;
  std::int32_t from;
  std::int32_t to;
};

/// The same shuffles on one to three rows.
struct Picking {
  int count;
  std::array<const std::uint8_t*, 3> rows;
  std::array<const std::uint8_t*, 3> later_rows;  ///< To fetch meanwhile: no processor foresees which rows are skipped.
  std::uint8_t* to;
  int64_t stride;
};

/// Three planes of `count` bytes to the first `planes` of them, rounded and clamped.
struct Conversion {
  const ColorMap* map;
  std::uint8_t* bytes;
  int64_t stride;
  int planes;
  int64_t count;
};

/// Planes of `count` deep samples to adjacent planes of clamped levels. Three components become grey for one plane.
struct Leveling {
  ColorMap map;
  Color background;
  SampleType sample;
  const std::uint8_t* from;
  int64_t stride;  ///< In samples.
  int components;  ///< 1, 3, or 4 with alpha.
  int planes;
  int64_t count;
};

/// The weighted sum of each pixel's taps, which are laid out as [group][pixel][tap]. A group has 1, 2 or 4 taps, and
/// with 1 there are no weights. Otherwise they are [pair][high, low][pixel][2], each being (high * 256 + low) in
/// `kWeightScale`ths. A group of 4 pairs its first and third taps, and then the others.
struct Weighing {
  const std::int16_t* weights;
  int64_t groups;
  int group_taps;
  int64_t count;
  bool rounds;  ///< To whole levels from 0 to 255.
};

/// A run of an image's row, of `kPixelGrain` pixels at least.
struct PixelRun {
  float* data;
  int64_t count;
  int channels;
  int64_t channel_stride;  ///< If this is 1 the pixels are packed, and otherwise each channel's are adjacent.
  DType precision;         ///< Values are rounded to f16 or bf16 if it is one of those.
};

/// The weighted sum of some rows, normalised.
struct Blending {
  std::span<const float* const> rows;
  const float* weights;
  int64_t channel_stride;  ///< Within each of `rows`.
  Levels levels;
  float divisor = 1;
  Color mean{0, 0, 0};
  Color std{1, 1, 1};
};

struct PixelKernels {
  void (*pick)(std::span<const Shuffle> shuffles, const Picking& job);
  void (*convert)(const Conversion& job);
  /// By `ColorMatrix::opencv`, in place of the job's map.
  void (*convert_as_opencv)(const Conversion& job);
  /// Lays three planes of bytes over the background, by the alpha in a fourth.
  void (*flatten)(const Color& background, std::uint8_t* bytes, int64_t stride, int64_t count);
  void (*weigh)(const Weighing& job, const std::uint8_t* taps, float* to);
  /// `convert` from 8-bit YUV and `weigh` in one, for video on its way to a detector. Each pixel has one tap, or else
  /// two and the second one's share.
  void (*convert_taps)(const Conversion& job, const float* shares, float* to);
  void (*to_levels)(const Leveling& job, float* to);
  /// Both `taps` and `weights` are [tap][pixel].
  void (*weigh_floats)(const float* taps, std::span<const float> weights, std::span<float> to);
  /// Each pixel weighs the levels from its first on. `weights` are [pixel][tap], with a multiple of the grain for each.
  void (*weigh_runs)(const float* levels, const int* firsts, std::span<const float> weights, std::span<float> to);
  /// On three adjacent planes of levels. For one channel, the first becomes grey.
  void (*tone_map)(const ToneMap& tone, int channels, std::span<float> planes);
  void (*blend)(const Blending& job, const PixelRun& to);
  void (*fill)(const Color& color, const PixelRun& to);

  /// Rounds to even and clamps; NaN becomes 0. This takes any count.
  void (*to_bytes)(const float* from, int64_t count, std::uint8_t* to);
  /// Converts as many as fill whole vectors, or none if the target has no instruction for it, and returns that number.
  int64_t (*to_halves)(const float* from, int64_t count, Float16* to);
};

/// For the target of one of `supported_kernels()`.
const PixelKernels& pixel_kernels(std::string_view target);

}  // namespace tercel::cpu
