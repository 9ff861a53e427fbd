#include "memory.h"

#include <new>

#include "api.h"

namespace tercel::ort {
namespace {

constexpr std::align_val_t kAlignment{64};
constexpr MemoryInfo kHost;

void* allocate_aligned(Allocator* /*self*/, size_t size) {
  return size == 0 || size > PTRDIFF_MAX ? nullptr : ::operator new(size, kAlignment, std::nothrow);
}

/// All of `OrtAllocator`, as it is in that version.
struct WholeAllocator {
  Allocator start{26, allocate_aligned, [](Allocator*, void* block) { ::operator delete(block, kAlignment); },
                  [](const Allocator*) { return &kHost; }};
  void* (*reserve)(Allocator*, size_t) = allocate_aligned;
  std::array<void*, 3> optional_functions{};
};

}  // namespace

Allocator& default_allocator() {
  static WholeAllocator allocator;
  return allocator.start;
}

Allocator& allocator_for(const MemoryInfo& memory) {
  require(!memory.is_cuda, Code::not_implemented, "Tercel has no allocator for a GPU's memory");
  return default_allocator();
}

Block<char> copy_text(std::string_view text, Allocator& allocator) {
  Block<char> copy = allocate<char>(allocator, text.size() + 1);
  copy[text.copy(copy.get(), text.size())] = '\0';
  return copy;
}

void serve_memory(Api& api) {
  using enum Slot;
  api.serve(CreateMemoryInfo, [](std::string_view name, int type, int id, int memory_type, MemoryInfo*& out) {
    require_argument(name == "Cpu" || name == "Cuda", "there is no memory called '{}'; Tercel has 'Cpu' and 'Cuda'",
                     name);
    out = new MemoryInfo{type, id, memory_type, name == "Cuda"};
  });
  api.serve(CreateCpuMemoryInfo,
            [](int type, int memory_type, MemoryInfo*& out) { out = new MemoryInfo{type, 0, memory_type}; });
  api.serve_release<MemoryInfo>(ReleaseMemoryInfo);
  api.serve(CompareMemoryInfo, [](const MemoryInfo& a, const MemoryInfo& b, int& out) { out = a == b ? 0 : -1; });
  api.serve(MemoryInfoGetName, [](const MemoryInfo& info, const char*& out) { out = info.is_cuda ? "Cuda" : "Cpu"; });
  api.serve(MemoryInfoGetId, [](const MemoryInfo& info, int& out) { out = info.id; });
  api.serve(MemoryInfoGetMemType, [](const MemoryInfo& info, int& out) { out = info.memory_type; });
  api.serve(MemoryInfoGetType, [](const MemoryInfo& info, int& out) { out = info.allocator_type; });
  api.serve_plain(
      MemoryInfoGetDeviceType, +[](const MemoryInfo* info, int* out) {
        if (out != nullptr) *out = info != nullptr && info->is_cuda ? 1 : 0;
      });

  // Every allocator is the default one, so ReleaseAllocator has nothing to do.
  api.serve(GetAllocatorWithDefaultOptions, [](Allocator*& out) { out = &default_allocator(); });
  for (const Slot slot : {CreateAllocator, KernelContext_GetAllocator}) {
    api.serve(slot, [](const void*, const MemoryInfo& memory, Allocator*& out) { out = &allocator_for(memory); });
  }
  api.serve(AllocatorAlloc,
            [](Allocator& allocator, size_t size, void*& out) { out = allocate<char>(allocator, size).release(); });
  api.serve(AllocatorFree, [](Allocator& allocator, void* block) { allocator.free(&allocator, block); });
  api.serve(AllocatorGetInfo,
            [](const Allocator& allocator, const MemoryInfo*& out) { out = allocator.info(&allocator); });
}

}  // namespace tercel::ort
