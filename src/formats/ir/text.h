#pragma once

// IR spells everything as text, and real files vary in case and spacing.

#include <optional>
#include <string_view>

#include "base/shape.h"
#include "support/text.h"

namespace tercel::ir {

/// Empty unless `text` is one number, with or without spaces around it.
inline std::optional<int64_t> parse_integer(std::string_view text) { return parse_number<int64_t>(trim(text)); }
inline std::optional<double> parse_real(std::string_view text) { return parse_number<double>(trim(text)); }

/// A size that is unknown or a range is `kDynamic`. Empty if the rank is unknown.
std::optional<Shape> parse_shape(std::string_view text);

/// Reads "f32" and "FP32" alike. Empty for a type that Tercel lacks.
std::optional<DType> find_dtype(std::string_view name);

/// Throws for a type that Tercel lacks.
DType parse_dtype(std::string_view name);

}  // namespace tercel::ir
