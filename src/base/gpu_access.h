#pragma once

#include <cstddef>

#include "tercel/buffer.h"

namespace tercel {

/// What a request lends to code that queues work of its own on the GPU.
class GpuAccess {
 public:
  /// The `cudaStream_t`.
  virtual void* stream() const = 0;

  /// Memory on the GPU, which lasts at least until the work that is queued with it has ended.
  virtual Buffer allocate(std::size_t bytes) = 0;

  /// Queues a copy. Either side may be on the host.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;

 protected:
  ~GpuAccess() = default;
};

}  // namespace tercel
