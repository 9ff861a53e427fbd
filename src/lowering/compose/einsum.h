#pragma once

#include <span>
#include <string_view>

#include "graph/build.h"

namespace tercel::compose {

/// NumPy's `einsum`, as one matrix product for each operand after the first.
Value einsum(std::string_view equation, std::span<const Value> operands);

}  // namespace tercel::compose
