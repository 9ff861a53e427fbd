#pragma once

#include <memory>

#include "devices/common/device.h"

namespace tercel {

/// Runs graphs as they were lowered, on the reference kernels: what every other device must agree with.
std::unique_ptr<Device> open_reference_device();

}  // namespace tercel
