#pragma once

#include <memory>

#include "devices/common/device.h"
#include "devices/cpu/kernels/kernels.h"
#include "tercel/model.h"

namespace tercel::cpu {

/// `threads` is 0 for every core that the process may use.
std::unique_ptr<Device> open_device(int threads, const Kernels& kernels = supported_kernels().front());

/// The best kernels that this processor has for computing in at least this precision.
const Kernels& kernels_for(Precision precision);

}  // namespace tercel::cpu
