#pragma once

#include "input/sources.h"
#include "item.h"

namespace tercel::cli {

/// Reads a URL, a device or standard input into a stream of the pipeline of its own, until it is over or the pipeline
/// is cancelled. The last item is its end. The calling thread decodes, and another receives, so that the source is
/// never kept waiting. `fps` is the selection's.
void read_camera(const Source& source, std::size_t number, double fps, int threads, ItemPipeline& pipeline);

}  // namespace tercel::cli
