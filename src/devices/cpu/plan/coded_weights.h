#pragma once

#include <optional>

#include "graph/value.h"

namespace tercel::cpu {

/// A convolution's weights as `(codes - zero) * scale`, with a whole zero point and an f32 scale for each output.
struct CodedWeights {
  Value codes;
  Value scale;
  Value zero;
};

/// Finds that from how constant `weights` are made, without reading them. Nothing if they are not of that form.
std::optional<CodedWeights> find_codes(const Value& weights);

/// Constant zero points as whole numbers, if each is one of this type's codes. Where they come from the ends of a range
/// that may have been rounded to f16, they may miss by as much as that explains, which is at most 1/16.
Value whole_zero_points(const Value& zero, DType codes, bool is_from_range = false);

}  // namespace tercel::cpu
