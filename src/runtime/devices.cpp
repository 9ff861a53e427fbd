#include "runtime/devices.h"

#include "devices/cpu/cpu_device.h"
#include "devices/cuda/cuda_device.h"
#include "devices/reference/reference_device.h"
#include "support/text.h"

namespace tercel {
namespace {

/// The N of "cuda:N", which is 0 for "cuda".
std::optional<int> gpu_index(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda:";
  if (name == "cuda") return 0;
  if (!name.starts_with(kPrefix)) return std::nullopt;
  const std::optional index = parse_number<int>(name.substr(kPrefix.size()));
  return index >= 0 ? index : std::nullopt;
}

}  // namespace

std::unique_ptr<Device> open_device(const ModelOptions& options) {
  require_argument(options.threads >= 0, "threads must be 0 (automatic) or more, got {}", options.threads);
  require_argument(options.precision >= Precision::f32 && options.precision <= Precision::f16,
                   "the precision is not one of its enumerators");
  if (options.device == "cpu") return cpu::open_device(options.threads, cpu::kernels_for(options.precision));
  if (options.device == "reference") return open_reference_device();
  if (const auto index = gpu_index(options.device)) {
    return cuda::open_device(*index, options, cpu::open_device(options.threads));
  }
  fail(ErrorCode::invalid_argument, "there is no device '{}'; use 'cpu', 'cuda', 'cuda:N' or 'reference'",
       options.device);
}

}  // namespace tercel
