#pragma once

#include <algorithm>
#include <map>
#include <utility>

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
    const auto gap = std::ranges::find_if(gaps_, [&](const auto& each) { return each.first - each.second >= bytes; });
    if (gap == gaps_.end()) fail(ErrorCode::out_of_memory, "the model's tensors are too large");
    const size_t start = std::exchange(gap->second, gap->second + bytes);
    if (gap->second == gap->first) gaps_.erase(gap);
    size_ = std::max(size_, taken_[start] = start + bytes);
    return start;
  }

  /// Does nothing if that is free already.
  void give_back(size_t start) {
    const auto freed = taken_.extract(start);
    if (!freed) return;
    if (const auto before = gaps_.extract(start)) start = before.mapped();
    const auto after = gaps_.upper_bound(freed.mapped());
    (after != gaps_.end() && after->second == freed.mapped() ? after->second : gaps_[freed.mapped()]) = start;
  }

  size_t size() const { return size_; }

 private:
  int64_t alignment_;
  std::map<size_t, size_t> taken_;  ///< From each start to its end.
  /// From each end to its start. There are few of these even when thousands of buffers are in use.
  std::map<size_t, size_t> gaps_{{size_t{1} << 60, 0}};
  size_t size_ = 0;
};

}  // namespace tercel
