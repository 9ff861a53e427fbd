#pragma once

#include <memory>

#include "devices/common/device.h"
#include "devices/cpu/kernels/kernels.h"

namespace tercel::cpu {

/// `threads` is 0 for every core that the process may use.
std::unique_ptr<Device> open_device(int threads, const Kernels& kernels = supported_kernels().front());

}  // namespace tercel::cpu
