#pragma once

// ONNX's integers of under a byte and its floats of a byte or less. Tercel has no such element types, so it widens a
// weight as it reads it, and lets only those operators see it to which that makes no difference.

#include <string_view>

#include "graph/value.h"

namespace tercel::onnx {

struct NarrowType;

/// Null if the `TensorProto.DataType` is no narrow type.
const NarrowType* find_narrow_type(int64_t data_type);

int64_t packed_size(const NarrowType& type, int64_t elements);

/// The numbers that a u8 vector holds, as i8, u8 or f32.
Value widen(const NarrowType& type, const Value& bytes, const Shape& shape);

/// What an operator does with a narrow tensor.
enum class NarrowUse {
  converts,  ///< Its results have types of their own.
  moves,     ///< Its results have the same elements, and so are narrow too.
  computes,  ///< It would round or wrap to the narrow type.
};

NarrowUse narrow_use(std::string_view domain, std::string_view op);

[[noreturn]] void refuse_narrow(int64_t data_type);

}  // namespace tercel::onnx
