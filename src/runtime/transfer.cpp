// What the public API does with a GPU outside any model.

#include "base/location.h"
#include "devices/cuda/heap.h"
#include "tercel/tensor.h"

namespace tercel {

Tensor Tensor::to(Location target) const {
  const Location source = buffer_.location();
  if (source == target) return *this;
  if (!is_host(source) && !is_host(target)) return to({}).to(target);
  cuda::Gpu& gpu = cuda::Gpu::open(is_host(source) ? target.index : source.index);
  Tensor copy(
      dtype_, shape_,
      is_host(target) ? Buffer::allocate(byte_size()) : std::make_shared<cuda::Heap>(gpu, 0)->allocate(byte_size()));
  gpu.copy(copy.data(), data(), byte_size());
  return copy;
}

void synchronize(Location location) {
  if (!is_host(location)) cuda::Gpu::open(location.index).driver().finish();
}

}  // namespace tercel
