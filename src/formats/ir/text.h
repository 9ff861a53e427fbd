#pragma once

// IR spells everything as text, and real files vary in case and spacing.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"

namespace tercel::ir {

std::string lowercase(std::string_view text);

/// The items of a comma-separated list, without the spaces around them. A comma after a backslash is part of an item.
std::vector<std::string_view> split_list(std::string_view text);

/// Empty unless all of `text` is one number.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);

/// A size that is unknown or a range is `kDynamic`. Empty if the rank is unknown.
std::optional<Shape> parse_shape(std::string_view text);

/// Reads "f32" and "FP32" alike. Empty for a type that Tercel lacks.
std::optional<DType> find_dtype(std::string_view name);

/// Throws for a type that Tercel lacks.
DType parse_dtype(std::string_view name);

}  // namespace tercel::ir
