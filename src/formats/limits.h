#pragma once

// Limits that all formats share. docs/limits.md states them.

#include <cstddef>

#include "base/error.h"

namespace tercel {

inline void require_few_nodes(size_t count) {
  constexpr size_t kMaxNodes = 500'000;
  if (count > kMaxNodes) fail(ErrorCode::unsupported, "the model has more than {} nodes", kMaxNodes);
}

/// Adds up the memory that describing a graph takes. Two bytes of a file can stand for hundreds.
class GraphSize {
 public:
  void add(size_t bytes) {
    constexpr size_t kMaxMegabytes = 256;
    bytes_ += bytes;
    if (bytes_ > kMaxMegabytes << 20) {
      fail(ErrorCode::unsupported, "the names and attributes of the nodes take more than {} MB", kMaxMegabytes);
    }
  }

  void add_nodes(size_t count) { require_few_nodes(nodes_ += count); }

 private:
  size_t bytes_ = 0;
  size_t nodes_ = 0;
};

}  // namespace tercel
