#pragma once

#include <cstdint>

#include "tercel/network.h"

namespace tercel::fuzz {

/// For reading, for the inputs and for the model. It is small, so that the time goes to many models.
inline constexpr std::size_t kMemoryLimit = 4 << 20;

/// Prepares the network and runs it. `seed` chooses the device, the dynamic sizes and the inputs.
void exercise(Network network, std::uint32_t seed);

}  // namespace tercel::fuzz
