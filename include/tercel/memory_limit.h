#pragma once

#include <cstddef>
#include <memory>

#include "tercel/export.h"

namespace tercel {

class MemoryBudget;

/// While one lives, the host memory that this thread takes for files and tensors may not pass `bytes` at any one time:
/// what would pass it throws `ErrorCode::out_of_memory`. This bounds the reading and changing of a `Network`. A `Model`
/// keeps to its own `ModelOptions::memory_limit`.
///
/// A limit is a local variable. The innermost one counts, but one of 0 bytes changes nothing.
class TERCEL_API MemoryLimit {
 public:
  explicit MemoryLimit(std::size_t bytes);
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit();

 private:
  friend class MemoryBudget;

  explicit MemoryLimit(std::shared_ptr<MemoryBudget> budget);

  std::shared_ptr<MemoryBudget> budget_;
  const MemoryLimit* outer_;
};

}  // namespace tercel
