#pragma once

// Estimates of a convolution's time, by which its kernel is chosen. Timing the candidates would take seconds, and the
// bits of a result would then differ from one process to the next.

#include <cstdint>

#include "devices/cuda/driver.h"
#include "devices/cuda/kernels/convolution.h"

namespace tercel::cuda {

/// A convolution as a matrix product for each group.
struct ConvWork {
  std::int64_t element_bytes() const { return math == Math::f16 ? 2 : 4; }
  std::int64_t steps() const { return (depth * element_bytes() + ConvTile::kStepBytes - 1) / ConvTile::kStepBytes; }

  Math math{};
  std::int64_t groups = 1;
  std::int64_t pixels = 1;
  std::int64_t outputs = 1;
  std::int64_t depth = 1;
  std::int64_t input_elements = 1;
  bool has_packs = true;
};

struct Tiling {
  int tile = 0;  ///< In `ConvKernel::kTiles`.
  std::int64_t steps_of_part = 1;
  double microseconds = 0;
};

Tiling best_tiling(const ConvWork& work, const Abilities& gpu);

/// For cuDNN or cuBLASLt, and a pass of ours after it if that is needed.
double library_microseconds(const ConvWork& work, const Abilities& gpu, bool needs_pass);

}  // namespace tercel::cuda
