#pragma once

#include "devices/cpu/steps/step.h"

namespace tercel::cpu {

/// Whether some numbers have a NaN, an infinity, or a few that dwarf the others. `image` has adjacent channels, and no
/// gaps between the pixels of a row.
bool has_outliers(const Image& image, const Extent& extent, const Kernels& kernels, Team& team);

/// Looks at `value`, which lies densely in `view`, and notes in the run which of its `images` have outliers. If it is
/// one image, that stands for the whole batch. For `ReadFrames`, `view` is that of the jobs.
std::unique_ptr<Step> make_outlier_step(const Value& value, const View& view, int64_t images, const Kernels& kernels);

}  // namespace tercel::cpu
