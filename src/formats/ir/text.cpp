#include "formats/ir/text.h"

#include "base/dtype.h"
#include "tercel/network.h"

namespace tercel::ir {

std::optional<Shape> parse_shape(std::string_view text) {
  if (trim(text) == "...") return std::nullopt;
  Shape shape;
  for (const std::string_view item : split_list(text)) {
    const bool open = item == "?" || item.find("..") != std::string_view::npos;
    const std::optional<int64_t> size = open ? kDynamic : parse_integer(item);
    require(size && *size >= kDynamic, "'{}' is not a shape", text);
    shape.push_back(*size);
  }
  return shape;
}

std::optional<DType> find_dtype(std::string_view name) {
  std::string key = lowercase(name);
  if (key.starts_with("fp")) key.erase(1, 1);
  return key == "boolean" ? DType::boolean : dtype_named(key);
}

DType parse_dtype(std::string_view name) {
  require(!name.empty(), "the element type is missing");
  const std::optional<DType> dtype = find_dtype(name);
  if (!dtype) fail(ErrorCode::unsupported, "element type '{}' is not supported", name);
  return *dtype;
}

}  // namespace tercel::ir
