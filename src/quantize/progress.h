#pragma once

#include <cstddef>

#include "base/function_ref.h"

namespace tercel::quantize {

/// Is told how much of a stage is done, from 0 to 1.
using Progress = FunctionRef<void(double done)>;

inline double share_done(size_t done, size_t all) { return static_cast<double>(done) / static_cast<double>(all); }

}  // namespace tercel::quantize
