#include "tercel/tensor.h"

#include <algorithm>
#include <cstdint>

#include "base/shape.h"

namespace tercel {

Tensor::Tensor(DType dtype, const Shape& shape)
    : dtype_(dtype), shape_(shape), buffer_(Buffer::allocate(byte_size())) {}

Tensor::Tensor(DType dtype, const Shape& shape, Buffer buffer)
    : dtype_(dtype), shape_(shape), buffer_(std::move(buffer)) {
  require_argument(buffer_.size() >= byte_size(), "{}{} needs {} bytes, but its buffer has {}", dtype, shape,
                   byte_size(), buffer_.size());
  require_argument(data() != nullptr || empty(), "the buffer of {}{} is null", dtype, shape);
  require_argument(reinterpret_cast<std::uintptr_t>(data()) % size_of(dtype) == 0,
                   "the buffer of {}{} is not aligned to {} bytes", dtype, shape, size_of(dtype));
}

Tensor Tensor::clone() const {
  Tensor copy(dtype_, shape_);
  std::copy_n(static_cast<const std::byte*>(host_data(dtype_)), byte_size(), copy.data());
  return copy;
}

void* Tensor::host_data(DType expected) const {
  require_argument(dtype_ == expected, "expected {} elements, got {}{}", expected, dtype_, shape_);
  require_argument(buffer_.location().kind == Location::Kind::host, "the elements of {}{} are on a device", dtype_,
                   shape_);
  return data();
}

}  // namespace tercel
