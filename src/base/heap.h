#pragma once

namespace tercel {

/// Gives the heap's free pages back to the system. By itself, glibc keeps all that lie below any block in use.
void return_free_memory();

/// Does that when it is destroyed. As an object's first member, it outlasts all the others.
struct ReturnsFreeMemory {
  ReturnsFreeMemory() = default;
  ReturnsFreeMemory(const ReturnsFreeMemory&) = delete;
  ReturnsFreeMemory& operator=(const ReturnsFreeMemory&) = delete;
  ~ReturnsFreeMemory() { return_free_memory(); }
};

}  // namespace tercel
