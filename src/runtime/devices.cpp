#include "runtime/devices.h"

#include "devices/cpu/cpu_device.h"
#include "devices/reference/reference_device.h"

namespace tercel {

std::unique_ptr<Device> open_device(const ModelOptions& options) {
  require_argument(options.threads >= 0, "threads must be 0 (automatic) or more, got {}", options.threads);
  if (options.device == "cpu") return cpu::open_device(options.threads);
  if (options.device == "reference") return open_reference_device();
  if (options.device == "cuda") fail(ErrorCode::device, "this release of Tercel has no CUDA device; use 'cpu'");
  fail(ErrorCode::invalid_argument, "there is no device '{}'; use 'cpu' or 'reference'", options.device);
}

}  // namespace tercel
