#pragma once

#include "devices/cpu/kernels/kernels.h"
#include "frames/frame_job.h"

namespace tercel::cpu {

/// Computes a rectangle of a job's image; the numbers do not depend on which. Its working memory belongs to the thread,
/// since the frame's size decides how much it needs, and a plan cannot know that.
void read_frame(const FrameJob& job, Range rows, Range columns, const Image& image,
                const Kernels& kernels = supported_kernels().front());

/// Converts floats to any floating type, or to u8, which rounds to even, clamps, and takes NaN as 0.
void narrow(std::span<const float> from, DType dtype, void* to);

}  // namespace tercel::cpu
