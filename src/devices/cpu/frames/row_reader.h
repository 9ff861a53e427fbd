#pragma once

#include <optional>
#include <vector>

#include "devices/cpu/image.h"
#include "devices/cpu/kernels/pixels.h"
#include "frames/frame_job.h"

namespace tercel::cpu {

/// The taps of consecutive places along an axis.
class TapTable {
 public:
  void assign(const AxisFit& axis, Range places);
  /// To whole multiples of 1 / `scale`.
  void round_weights(double scale);

  int64_t size() const { return std::ssize(firsts_); }
  int first(int64_t index) const { return firsts_[index]; }
  std::span<const double> weights(int64_t index) const {
    return std::span(weights_).subspan(starts_[index], starts_[index + 1] - starts_[index]);
  }
  /// The most taps that a place has, and the frame's pixels that any of them reads.
  int widest() const { return widest_; }
  Range reach() const { return reach_; }

 private:
  std::vector<int> firsts_;
  std::vector<size_t> starts_;
  std::vector<double> weights_;
  int widest_ = 0;
  Range reach_;
  Taps found_;
};

/// Copies a list of a row's samples, in any order, to consecutive places.
class Picker {
 public:
  /// It suits every component with the same step and halving, since rows are given from their first sample on.
  void plan(std::span<const int> pixels, const Component& part, int sample_bytes);

  /// Reads nothing past the last sample that it needs. Writes up to `Shuffle::kBytes` too many.
  void pick(const PixelKernels& kernels, const Picking& job) const;

 private:
  std::vector<Shuffle> shuffles_;
  int end_ = 0;
};

/// The first of the two passes: makes a row of a frame into planes of levels, resized along the row.
///
/// It picks the samples that each tap needs, converts their color and weighs them. Where taps overlap, it converts the
/// whole stretch that they cover instead, once, and picks the taps from that.
class RowReader {
 public:
  /// For columns that are not padding. It does nothing if these and the job's geometry are the same as last time.
  void plan(const FrameJob& job, Range columns);

  /// A grey frame gives one, however many channels the image has. Three are in the order R, G, B.
  int planes() const { return planes_; }
  int64_t plane_floats() const { return count_; }

  /// `later` is a row that will be read soon.
  void read(const PixelKernels& kernels, const FrameJob& job, int y, int later, float* to);

 private:
  struct Key {
    FormatTraits format;
    ColorSpace color;
    Channels channels;
    AxisFit across;
    Range columns;

    friend bool operator==(const Key&, const Key&) = default;
  };

  void plan_colors(const FrameJob& job);
  void list_taps();
  void plan_picks(const FormatTraits& format);
  void plan_weights();
  void plan_float_weights();
  void pick_samples(const PixelKernels& kernels, const FrameJob& job, int y, int later);

  /// Of a tap, which may be past the last one of its pixel, for a pixel that may be past the last one too.
  double weight_of(int64_t x, int64_t tap) const;

  std::optional<Key> key_;
  TapTable table_;
  int64_t count_ = 0;  ///< Of columns, rounded up to the grain.
  int group_taps_ = 1;
  int64_t groups_ = 1;
  std::vector<int> pixels_;

  int components_ = 0;
  int planes_ = 0;
  std::optional<ColorMap> to_bytes_;  ///< From YUV, or from 10 bits.
  bool is_opencvs_ = false;
  std::optional<ColorMap> to_grey_;

  std::array<Picker, 2> from_frame_;  ///< The second is for chroma.
  int64_t picked_ = 0;                ///< Samples of each component.
  int64_t stride_ = 0;                ///< From one component's to the next.
  bool picks_twice_ = false;
  Picker from_stretch_;
  bool converts_taps_ = false;
  std::vector<std::int16_t> weights_;
  std::vector<float> float_weights_;

  Buffer scratch_;
};

}  // namespace tercel::cpu
