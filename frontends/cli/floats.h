#pragma once

#include <span>
#include <vector>

#include "tercel/tensor.h"

namespace tercel::cli {

bool is_floating(DType dtype);

/// A tensor of a floating type or u8 with the nearest of its type's values to each of `values`, which must be finite.
Tensor from_floats(std::span<const float> values, DType dtype, const Shape& shape);

/// The elements of a tensor of a floating type.
std::vector<float> to_floats(const Tensor& tensor);

}  // namespace tercel::cli
