#pragma once

#include <string>
#include <vector>

#include "memory.h"
#include "tercel/operators.h"
#include "tercel/tensor.h"

namespace tercel::ort {

/// `ONNXTensorElementDataType`, which has the file format's numbers.
enum class ElementType : int { undefined = 0 };

ElementType to_element_type(DType dtype);

/// Throws if Tercel lacks the type.
DType to_dtype(ElementType type);

/// `OrtTensorTypeAndShapeInfo`, and also `OrtTypeInfo`, since every value is a tensor.
struct TensorInfo {
  ElementType type = ElementType::undefined;
  std::vector<std::int64_t> dims;
  std::vector<std::string> symbols;  ///< Of the first dims; the others have none.
  bool has_shape = false;
};

TensorInfo info_of(DType dtype, const Shape& shape);
TensorInfo info_of(const DeclaredTensor& declared);

/// `OrtValue`.
struct Value {
  Tensor tensor;
  MemoryInfo memory;
};

/// With the memory that the tensor lies in.
Value value_of(const Tensor& tensor);

/// A client's dims, which must not be negative.
Shape to_shape(const std::int64_t* dims, std::size_t rank);

Value allocate_value(Allocator& allocator, DType dtype, const Shape& shape);

/// Copies a result into the tensor that a client has supplied for it, unless it is there already.
void deliver(const Tensor& result, const Tensor& supplied);

}  // namespace tercel::ort
