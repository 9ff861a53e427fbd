#pragma once

// Inputs that have a resize algorithm or a color format. In the model they are f32 and NCHW.

#include <vector>

#include "ie/blob.h"
#include "ie/network.h"
#include "tercel/preprocess.h"

namespace tercel::openvino::ie {

/// Whether the input's blobs are frames, which the model itself converts and resizes. Others, such as those with five
/// channels or 16 bits, are resized a plane at a time before the run.
bool is_fused(const PortInfo& input);

Preprocess preprocess_for(const PortInfo& input);

/// The first `count` pictures in the blob. These two throw if it is not what the input expects.
std::vector<FrameRegion> frames_of(const ie_blob& blob, const PortInfo& input, int64_t count);
Tensor resize_planes(const ie_blob& blob, const PortInfo& input, int64_t count);

}  // namespace tercel::openvino::ie
