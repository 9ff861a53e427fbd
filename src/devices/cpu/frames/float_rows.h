#pragma once

#include <vector>

#include "devices/cpu/frames/row_reader.h"

namespace tercel::cpu {

/// Rows of more than 8 bits, which are weighed as floats.
///
/// It picks the samples of each tap. Where a pixel has many taps, it converts the whole stretch instead, once, and
/// weighs a run of that for each pixel.
class FloatRows final : public RowReader {
 public:
  void read(const PixelKernels& kernels, const FrameJob& job, int y, int later, float* to) override;

 private:
  void plan_taps(const FrameJob& job) override;
  void plan_runs();
  void plan_weights(const FrameJob& job);

  int64_t run_ = 0;  ///< Its length, or 0 if taps are picked.
  std::vector<int> firsts_;
  std::vector<float> weights_;
  int64_t picked_ = 0;  ///< Samples of each component.
  int64_t stride_ = 0;  ///< From one component's to the next.
};

}  // namespace tercel::cpu
