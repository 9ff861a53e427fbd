#include "simulated_gpu/simulated_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>

namespace tercel::simulated {
namespace {

const std::size_t kPage = getpagesize();

std::size_t rounded_up(std::size_t bytes, std::size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

void* DeviceMemory::allocate(std::size_t bytes) {
  const std::size_t length = rounded_up(bytes, kPage);
  void* pages = mmap(nullptr, length + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  std::memset(pages, 0xFF, length);
  mprotect(pages, length + kPage, PROT_NONE);
  std::byte* data = static_cast<std::byte*>(pages) + length - rounded_up(bytes, 256);
  mappings_[data] = {static_cast<std::byte*>(pages), length, bytes};
  in_use_ += bytes;
  return data;
}

void DeviceMemory::release(void* data) {
  const Mapping mapping = mappings_.at(static_cast<std::byte*>(data));
  mappings_.erase(static_cast<std::byte*>(data));
  munmap(mapping.pages, mapping.length + kPage);
  in_use_ -= mapping.bytes;
}

void DeviceMemory::set_open(bool is_open) {
  for (const auto& [data, mapping] : mappings_) {
    mprotect(mapping.pages, mapping.length, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

bool DeviceMemory::holds(const void* data, std::size_t bytes) const {
  const auto* first = static_cast<const std::byte*>(data);
  auto found = mappings_.upper_bound(first);
  if (found == mappings_.begin()) return false;
  const auto& [start, mapping] = *--found;
  if (first >= start + mapping.bytes) return false;
  if (first + bytes > start + mapping.bytes) throw std::logic_error("a copy runs past the end of an allocation");
  return true;
}

}  // namespace tercel::simulated
