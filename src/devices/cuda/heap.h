#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "devices/cuda/gpu.h"
#include "tercel/model.h"

namespace tercel::cuda {

/// One model's memory on a GPU: counted, and held to a limit. Its buffers keep it alive. Safe for threads.
class Heap : public std::enable_shared_from_this<Heap> {
 public:
  /// A `limit` of 0 is none.
  Heap(Gpu& gpu, size_t limit) : gpu_(gpu), limit_(limit) {}
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap() { trim(); }

  Gpu& gpu() const { return gpu_; }

  /// For weights and arenas. It goes back to the driver when it is released.
  Buffer allocate(size_t bytes);

  /// For results, which come and go with every run. It is kept for reuse, since the driver would wait for every stream.
  Buffer allocate_briefly(size_t bytes);

  /// Replaces `buffer`, and loses its contents, if it is too small.
  void reserve(Buffer& buffer, Memory memory, size_t bytes);

  GpuMemory usage() const;

  /// Frees what is kept for reuse.
  void trim();

 private:
  struct Block {
    void* data;
    size_t bytes;
  };

  Buffer allocate_pinned(size_t bytes);
  Block obtain(size_t bytes);
  void* try_to_obtain(size_t bytes);
  void keep(Block block);
  void release(Block block);

  Gpu& gpu_;
  size_t limit_;
  mutable std::mutex mutex_;
  GpuMemory usage_;
  std::deque<Block> kept_;  ///< The oldest first.
};

}  // namespace tercel::cuda
