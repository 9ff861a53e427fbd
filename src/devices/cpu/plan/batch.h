#pragma once

#include <vector>

#include "graph/graph.h"

namespace tercel::cpu {

/// Flags the values that keep a batch of `images` apart: their elements are so many equal runs, and each run owes
/// nothing to the other images. The batch is the first axis of each input that has this size there.
std::vector<bool> find_separate_images(const Graph& graph, int64_t images);

}  // namespace tercel::cpu
