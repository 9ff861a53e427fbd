#pragma once

#include "tercel/preprocess.h"

namespace tercel {

/// `Preprocess::restore`, with the frames that give chroma and alpha told apart. Either may be empty.
void restore_frame(const Preprocess& settings, const Tensor& image, const Frame& target, const Frame& chroma_source,
                   const Frame& alpha_source);

}  // namespace tercel
