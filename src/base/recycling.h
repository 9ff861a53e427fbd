#pragma once

#include <cstddef>
#include <new>
#include <utility>

#ifndef __has_feature  // GCC has it from release 14 on.
#define __has_feature(name) 0
#endif

namespace tercel {

/// An allocator of single objects that keeps some megabytes of freed ones for the same thread to use again.
///
/// A new input shape makes and drops thousands of graph nodes, each too large for malloc's quick lists. Without this,
/// malloc takes more of that time than the graph does.
template <class T>
class Recycling {
 public:
  using value_type = T;

  Recycling() = default;
  template <class Other>
  Recycling(const Recycling<Other>& /*other*/) {}

  T* allocate(std::size_t /*one*/) {
    Spares& list = spares;
    if (list.first == nullptr) return static_cast<T*>(::operator new(sizeof(T)));
    ++list.room;
    Spare* taken = std::exchange(list.first, list.first->next);
    // A spare has usually left the cache, and the next one is about to be written too.
    const auto* next = reinterpret_cast<const char*>(list.first);
    for (std::size_t at = 0; next != nullptr && at < sizeof(T); at += 64) __builtin_prefetch(next + at, 1);
    return reinterpret_cast<T*>(taken);
  }

  void deallocate(T* object, std::size_t /*one*/) {
    Spares& list = spares;
    if (list.room == 0) return ::operator delete(object);
    if (list.first == nullptr) empty_at_thread_exit();
    --list.room;
    list.first = new (object) Spare{list.first};
  }

  friend bool operator==(const Recycling&, const Recycling&) = default;

 private:
  struct Spare {
    Spare* next;
  };
  /// It has no destructor, so it still works for objects that are freed after the thread's last.
  struct Spares {
    Spare* first;
    std::size_t room;
  };

  static void empty_at_thread_exit() {
    struct Guard {
      ~Guard() {
        while (spares.first != nullptr) ::operator delete(std::exchange(spares.first, spares.first->next));
        spares.room = 0;
      }
    };
    thread_local const Guard guard;
  }

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
  static constexpr std::size_t kMaxBytes = 0;  // It would hide a use after free.
#else
  static constexpr std::size_t kMaxBytes = 4 << 20;
#endif

  static inline thread_local Spares spares{nullptr, kMaxBytes / sizeof(T)};
};

}  // namespace tercel
