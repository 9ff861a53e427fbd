#pragma once

#include <memory>
#include <mutex>

#include "devices/cuda/driver.h"
#include "tercel/buffer.h"

namespace tercel::cuda {

/// One GPU as the whole process shares it.
class Gpu {
 public:
  /// Loads the plugin if this is the first call. Throws `ErrorCode::device` with the reason if the GPU cannot be used.
  /// It is never closed, since CUDA may have shut down before the last tensor is released.
  static Gpu& open(int index);

  Driver& driver() const { return *driver_; }
  Location location() const { return {Location::Kind::cuda, index_}; }

  /// Copies outside any run, after the work on the default stream, and waits. Either side may be on the host.
  void copy(void* to, const void* from, std::size_t bytes);

 private:
  Gpu(std::unique_ptr<Driver> driver, int index) : driver_(std::move(driver)), index_(index) {}

  std::unique_ptr<Driver> driver_;
  int index_;
  std::mutex copying_;
  std::unique_ptr<Queue> queue_ = driver_->open_queue();
};

}  // namespace tercel::cuda
