#pragma once

#include <cstdint>

namespace tercel {

/// About what one `Value` takes.
inline constexpr std::int64_t kBytesOfValue = 640;

/// How many values this thread has ever made.
std::int64_t values_made();

}  // namespace tercel
