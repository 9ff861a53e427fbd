#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "ie/api.h"
#include "tercel/buffer.h"

namespace tercel::openvino::ie {

/// A blob's bytes, which any of its handles can take away from the others. Safe for threads.
class Memory {
 public:
  explicit Memory(Buffer buffer) : buffer_(std::move(buffer)) {}

  Buffer get() {
    const std::scoped_lock lock(mutex_);
    return buffer_;
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    buffer_ = {};
  }

 private:
  std::mutex mutex_;
  Buffer buffer_;
};

}  // namespace tercel::openvino::ie

/// Copies are handles to the same blob.
struct ie_blob {
  layout_e layout = ANY;
  precision_e precision = U8;
  int bits = 8;  ///< In an element.
  tercel::Shape dims;

  // A region is part of a blob of four dims.
  tercel::Shape whole = dims;
  int64_t image = 0;
  int64_t top = 0;
  int64_t left = 0;

  std::shared_ptr<tercel::openvino::ie::Memory> memory;

  /// Of a YUV blob, which has no memory of its own, and whose dims are those of its luma.
  std::vector<ie_blob> planes;

  bool is_yuv() const { return !planes.empty(); }
  int64_t elements() const { return layout == SCALAR ? 1 : dims.elements(); }
  size_t byte_size() const;

  /// Gives it zeroed memory of its own.
  void allocate();

  /// Of a blob of four dims: the bytes from one element to the next along each.
  tercel::Shape strides() const;

  /// From the first element on. Throws if the blob has been deallocated.
  tercel::Buffer bytes() const;
};
