#include "devices/cuda/heap.h"

#include <algorithm>
#include <utility>

#include "base/location.h"

namespace tercel::cuda {
namespace {

constexpr size_t kMostKept = 64;

}  // namespace

Buffer Heap::allocate(size_t bytes) {
  if (bytes == 0) return Buffer::borrow(nullptr, 0, {}, gpu_.location());
  const Block block = obtain(bytes);
  const auto free = [self = shared_from_this(), block](void*) { self->release(block); };
  return Buffer::borrow(block.data, bytes, {block.data, free}, gpu_.location());
}

Buffer Heap::allocate_briefly(size_t bytes) {
  if (bytes == 0) return allocate(0);
  Block block{};
  {
    const std::scoped_lock lock(mutex_);
    const auto suits = [&](const Block& kept) { return bytes <= kept.bytes && bytes >= kept.bytes / 2; };
    if (const auto found = std::ranges::find_if(kept_, suits); found != kept_.end()) {
      block = *found;
      kept_.erase(found);
      usage_.cached -= block.bytes;
    }
  }
  if (block.data == nullptr) block = obtain(bytes);
  const auto give_back = [self = shared_from_this(), block](void*) { self->keep(block); };
  return Buffer::borrow(block.data, block.bytes, {block.data, give_back}, gpu_.location());
}

// Where no limit forbids, it grows by a quarter at least, so that shapes that creep up do not allocate on every run.
void Heap::reserve(Buffer& buffer, Memory memory, size_t bytes) {
  if (bytes <= buffer.size()) return;
  if (limit_ == 0) bytes = std::max(bytes, buffer.size() + buffer.size() / 4);
  buffer = {};
  buffer = memory == Memory::device ? allocate(bytes) : allocate_pinned(bytes);
}

Buffer Heap::allocate_pinned(size_t bytes) {
  void* data = gpu_.driver().allocate(Memory::pinned, bytes);
  if (data == nullptr) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes of pinned memory", bytes);
  {
    const std::scoped_lock lock(mutex_);
    usage_.pinned += bytes;
  }
  const auto free = [self = shared_from_this(), bytes](void* pinned) {
    self->gpu_.driver().release(Memory::pinned, pinned);
    const std::scoped_lock lock(self->mutex_);
    self->usage_.pinned -= bytes;
  };
  return Buffer::borrow(data, bytes, {data, free});
}

GpuMemory Heap::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

void Heap::trim() {
  std::deque<Block> spare;
  {
    const std::scoped_lock lock(mutex_);
    spare.swap(kept_);
    usage_.cached = 0;
  }
  for (const Block& block : spare) release(block);
}

Heap::Block Heap::obtain(size_t bytes) {
  if (void* data = try_to_obtain(bytes)) return {data, bytes};
  trim();
  if (void* data = try_to_obtain(bytes)) return {data, bytes};
  const size_t held = usage().held;
  if (limit_ != 0 && bytes > limit_ - held) {
    fail(ErrorCode::out_of_memory, "the model holds {} bytes on {} and needs {} more, but its limit is {}", held,
         gpu_.location(), bytes, limit_);
  }
  fail(ErrorCode::out_of_memory, "{} is out of memory: the model holds {} bytes there and needs {} more",
       gpu_.location(), held, bytes);
}

void* Heap::try_to_obtain(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (limit_ != 0 && bytes > limit_ - usage_.held) return nullptr;
  void* data = gpu_.driver().allocate(Memory::device, bytes);
  if (data != nullptr) usage_.peak = std::max(usage_.peak, usage_.held += bytes);
  return data;
}

void Heap::keep(Block block) {
  std::unique_lock lock(mutex_);
  kept_.push_back(block);
  usage_.cached += block.bytes;
  if (kept_.size() <= kMostKept) return;
  const Block oldest = kept_.front();
  kept_.pop_front();
  usage_.cached -= oldest.bytes;
  lock.unlock();
  release(oldest);
}

void Heap::release(Block block) {
  gpu_.driver().release(Memory::device, block.data);
  const std::scoped_lock lock(mutex_);
  usage_.held -= block.bytes;
}

}  // namespace tercel::cuda
