#pragma once

// The work of a GPU, done on the host: our own kernels' bodies, and plain stand-ins for cuDNN and cuBLASLt.

#include <memory>

#include "devices/cuda/driver.h"

namespace tercel::cuda {

void run_on_host(const Launch& launch);

/// Throws for numbers that the libraries' documentation forbids. Like cuDNN, it has no way for some fused problems.
std::shared_ptr<const Routine> prepare_on_host(const Problem& problem);

void call_on_host(const Routine& routine, const Arguments& arguments);

}  // namespace tercel::cuda
