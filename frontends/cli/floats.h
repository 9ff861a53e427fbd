#pragma once

#include <span>

#include "tercel/tensor.h"

namespace tercel::cli {

bool is_floating(DType dtype);

/// A tensor of a floating type or u8 with the nearest of its type's values to each of `values`, which must be finite.
Tensor from_floats(std::span<const float> values, DType dtype, const Shape& shape);

}  // namespace tercel::cli
