#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "tercel/buffer.h"

namespace tercel::ort {

/// `OrtMemoryInfo`.
struct MemoryInfo {
  Location location() const { return is_cuda ? Location{Location::Kind::cuda, id} : Location(); }

  int allocator_type = 0;
  int id = 0;
  int memory_type = 0;
  bool is_cuda = false;

  friend bool operator==(const MemoryInfo&, const MemoryInfo&) = default;
};

/// The start of `OrtAllocator`, which is all that a client's own need have.
struct Allocator {
  std::uint32_t version;
  void* (*alloc)(Allocator* self, std::size_t size);
  void (*free)(Allocator* self, void* block);
  const MemoryInfo* (*info)(const Allocator* self);
};

Allocator& default_allocator();

/// Throws for a GPU's memory.
Allocator& allocator_for(const MemoryInfo& memory);

struct ReturnTo {
  Allocator* allocator;
  void operator()(void* block) const { allocator->free(allocator, block); }
};

/// A block that goes back to its allocator, unless it is released to the client.
template <class T>
using Block = std::unique_ptr<T[], ReturnTo>;

/// Null if `count` is 0.
template <class T>
Block<T> allocate(Allocator& allocator, std::size_t count) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): the elements may be pointers.
  void* block = count > 0 ? allocator.alloc(&allocator, count * sizeof(T)) : nullptr;
  if (count > 0 && block == nullptr) throw std::bad_alloc();
  return {static_cast<T*>(block), {&allocator}};
}

Block<char> copy_text(std::string_view text, Allocator& allocator);

}  // namespace tercel::ort
