#pragma once

#include <memory>
#include <shared_mutex>

#include "devices/cuda/driver.h"

namespace tercel::cuda {

/// A stream on GPU number `index`, which is current. It shares `capturing` while it records.
std::unique_ptr<Queue> open_cuda_queue(int index, const Abilities& abilities, std::shared_mutex& capturing);

}  // namespace tercel::cuda
