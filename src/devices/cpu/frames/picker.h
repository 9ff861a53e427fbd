#pragma once

#include <span>
#include <vector>

#include "devices/cpu/kernels/pixels.h"
#include "frames/frame_job.h"

namespace tercel::cpu {

/// Room for what a pick writes too many, which keeps planes aligned too.
inline constexpr int64_t kPickSlack = 64;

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

/// Copies the samples of a list of a row's pixels to a plane for each component that a job reads. Alpha is the fourth.
class PixelPicker {
 public:
  void plan(std::span<const int> pixels, const FrameJob& job);

  int components() const { return components_; }

  /// `later` is a row that will be read soon. Planes are `stride` bytes apart, and only floats need no slack.
  void pick(const PixelKernels& kernels, const FrameJob& job, int y, int later, std::uint8_t* to, int64_t stride) const;

 private:
  std::array<Picker, 2> pickers_;  ///< The second is for chroma.
  int components_ = 0;
};

}  // namespace tercel::cpu
