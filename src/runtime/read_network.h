#pragma once

#include "tercel/memory_limit.h"
#include "tercel/model.h"

namespace tercel {

/// Reads the file for a model or a task that is given a path, with its operators and within its memory limit.
inline Network read_network(const std::filesystem::path& path, const ModelOptions& options) {
  const MemoryLimit limit(options.memory_limit);
  return Network::from_file(path, {}, options.operators);
}

}  // namespace tercel
