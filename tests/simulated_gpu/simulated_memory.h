#pragma once

#include <cstddef>
#include <map>

namespace tercel::simulated {

/// Memory that faults unless it has been opened.
class DeviceMemory {
 public:
  void* allocate(std::size_t bytes);
  void release(void* data);
  void set_open(bool is_open);

  /// Whether the bytes lie in it. Throws if they start in an allocation and run past its end.
  bool holds(const void* data, std::size_t bytes) const;
  std::size_t in_use() const { return in_use_; }

 private:
  struct Mapping {
    std::byte* pages;
    std::size_t length;  ///< Without the page that follows.
    std::size_t bytes;
  };

  std::map<const std::byte*, Mapping> mappings_;
  std::size_t in_use_ = 0;
};

}  // namespace tercel::simulated
