#pragma once

#include "base/frame_job.h"
#include "devices/cpu/kernels/kernels.h"

namespace tercel::cpu {

/// Computes a rectangle of a job's image; the numbers do not depend on which. Its working memory belongs to the thread,
/// since the frame's size decides how much it needs, and a plan cannot know that.
void read_frame(const FrameJob& job, Range rows, Range columns, const Image& image,
                const Kernels& kernels = supported_kernels().front());

/// Rounds to even and clamps. NaN becomes 0.
void round_to_bytes(const float* from, int64_t count, std::uint8_t* to);

}  // namespace tercel::cpu
