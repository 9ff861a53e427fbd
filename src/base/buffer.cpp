#include "tercel/buffer.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

#include "base/error.h"

namespace tercel {
namespace {

constexpr std::align_val_t kCacheLine{64};
constexpr std::size_t kHugePage = std::size_t{2} << 20;

/// Huge pages are faulted in several times quicker, and spare kernels the TLB misses of striding through weights.
void prefer_huge_pages(std::byte* data, std::size_t size) {
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(data) % kHugePage;
  if (size >= lead + kHugePage) madvise(data + lead, (size - lead) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace

Buffer Buffer::allocate(std::size_t size) {
  if (size == 0) return {};
  const std::align_val_t alignment = size >= kHugePage ? std::align_val_t{kHugePage} : kCacheLine;
  void* data = size <= PTRDIFF_MAX ? ::operator new(size, alignment, std::nothrow) : nullptr;
  if (data == nullptr) fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", size);
  prefer_huge_pages(static_cast<std::byte*>(data), size);
  return borrow(data, size, {data, [alignment](void* memory) { ::operator delete(memory, alignment); }});
}

}  // namespace tercel
