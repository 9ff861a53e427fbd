#pragma once

#include "tercel/tensor.h"

namespace tercel {

/// The tensor's part for one of a batch of pictures, or all of it if it has no batch axis.
inline Tensor share_of(const Tensor& tensor, int64_t image, int64_t batch) {
  Shape shape = tensor.shape();
  if (batch == 1 || shape.rank() == 0 || shape[0] != batch) return tensor;
  shape[0] = 1;
  const size_t bytes = tensor.byte_size() / batch;
  return {tensor.dtype(), shape, Buffer::borrow(tensor.data() + image * bytes, bytes, tensor.buffer().owner())};
}

}  // namespace tercel
