#pragma once

#include <memory>

#include "devices/common/device.h"

namespace tercel::cuda {

/// Throws if GPU number `index` cannot be used. `host` computes what it has no kernel for.
std::unique_ptr<Device> open_device(int index, const ModelOptions& options, std::unique_ptr<Device> host);

}  // namespace tercel::cuda
