#pragma once

#include <memory>

#include "devices/common/device.h"
#include "tercel/model.h"

namespace tercel {

/// Opens the device that the options name.
std::unique_ptr<Device> open_device(const ModelOptions& options);

}  // namespace tercel
