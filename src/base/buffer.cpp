#include "tercel/buffer.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

#include "base/error.h"
#include "base/memory_budget.h"

namespace tercel {
namespace {

constexpr std::align_val_t kCacheLine{64};
constexpr std::size_t kHugePage = std::size_t{2} << 20;

/// Huge pages are faulted in several times quicker, and spare kernels the TLB misses of striding through weights.
void advise_huge_pages(void* data, std::size_t size, int advice) {
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(data) % kHugePage;
  if (size >= lead + kHugePage)
    madvise(static_cast<std::byte*>(data) + lead, (size - lead) / kHugePage * kHugePage, advice);
}

}  // namespace

Buffer Buffer::allocate(std::size_t size) {
  if (size == 0) return {};
  const std::align_val_t alignment = size >= kHugePage ? std::align_val_t{kHugePage} : kCacheLine;
  const std::shared_ptr<MemoryBudget>& budget = MemoryBudget::current();
  budget->take(size);
  void* data = ::operator new(size, alignment, std::nothrow);
  if (data == nullptr) {
    budget->give_back(size);
    fail(ErrorCode::out_of_memory, "cannot allocate {} bytes", size);
  }
  advise_huge_pages(data, size, MADV_HUGEPAGE);
  auto release = [budget, size, alignment](void* memory) {
    // The advice would outlast the buffer, and Linux would slowly fill the heap's free space with huge pages again.
    advise_huge_pages(memory, size, MADV_NOHUGEPAGE);
    ::operator delete(memory, alignment);
    budget->give_back(size);
  };
  return borrow(data, size, {data, std::move(release)});
}

}  // namespace tercel
