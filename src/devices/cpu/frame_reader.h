#pragma once

#include "base/frame_job.h"
#include "devices/cpu/kernels/kernels.h"

namespace tercel::cpu {

/// Computes a rectangle of a job's image. Either the channels of `image` are adjacent, or its pixels are.
void read_frame(const FrameJob& job, Range rows, Range columns, const Image& image);

/// Rounds to even and clamps. NaN becomes 0.
void round_to_bytes(const float* from, int64_t count, std::uint8_t* to);

}  // namespace tercel::cpu
