#pragma once

#include "devices/cuda/heap.h"

namespace tercel::cuda {

/// Where one input or output of a run passes between the caller and the GPU. A tensor that lies there already, aligned
/// as kernels need it, is used in place. A transfer serves one tensor until its queue has finished.
class Transfer {
 public:
  Transfer(Heap& heap, Queue& queue) : heap_(heap), queue_(queue) {}

  /// Queues any copy, and returns the tensor's address on the GPU.
  std::byte* upload(const Tensor& input);

  /// The same for a block of `FrameJob`s. Of a frame on the host, only the region is uploaded.
  std::byte* upload_frames(const Tensor& jobs);

  /// Where the GPU is to write the tensor.
  std::byte* place_for(const Tensor& output);
  /// Queues any copy from that place.
  void download(const Tensor& output);
  /// Completes that copy, once the queue has finished.
  void finish_download(const Tensor& output) const;

 private:
  Heap& heap_;
  Queue& queue_;
  Buffer on_gpu_;
  Buffer pinned_;
};

}  // namespace tercel::cuda
