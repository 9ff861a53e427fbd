#pragma once

#include <algorithm>
#include <map>

#include "base/shape.h"

namespace tercel {

/// Hands out offsets in an arena, as a plan's buffers come into use and go out of it. Each takes the lowest gap that it
/// fits, so a network keeps returning to the same memory, which is in the cache.
class ArenaLayout {
 public:
  explicit ArenaLayout(int64_t alignment) : alignment_(alignment) {}

  /// `bytes` is not 0.
  size_t take(size_t bytes) {
    bytes = round_up(bytes, alignment_);
    size_t start = 0;
    for (auto next = taken_.begin(); next != taken_.end() && next->first < start + bytes; ++next) start = next->second;
    if (start + bytes > size_t{1} << 60) fail(ErrorCode::out_of_memory, "the model's tensors are too large");
    size_ = std::max(size_, taken_[start] = start + bytes);
    return start;
  }

  void give_back(size_t start) { taken_.erase(start); }

  size_t size() const { return size_; }

 private:
  int64_t alignment_;
  std::map<size_t, size_t> taken_;  ///< From each start to its end.
  size_t size_ = 0;
};

}  // namespace tercel
