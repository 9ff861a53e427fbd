#pragma once

// `OrtApi` is a table of C functions. Here each is a lambda that throws, and whose parameters say what is required:
// a reference or a `string_view` stands for a pointer that must not be NULL.

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "status.h"

namespace tercel::ort {

enum class Slot {
#define STATUS(name) name,
#define PLAIN(name) name,
#include "slots.inc"
#undef STATUS
#undef PLAIN
  count
};

/// How a parameter crosses from C.
template <class T>
struct Passed {
  using Raw = T;
  static T from(T value) { return value; }
};

template <class T>
struct Passed<T&> {
  using Raw = T*;
  static T& from(T* pointer) {
    require_argument(pointer != nullptr, "an argument is NULL");
    return *pointer;
  }
};

template <>
struct Passed<std::string_view> {
  using Raw = const char*;
  static std::string_view from(const char* text) { return &Passed<const char&>::from(text); }
};

class Api {
 public:
  /// The one table, with every slot filled.
  static const Api& instance();

  /// For a function that returns a status.
  template <class Body>
  void serve(Slot slot, Body /*body*/) {
    serve_with<Body>(slot, &Body::operator());
  }

  /// For one that cannot fail.
  template <class Result, class... Args>
  void serve_plain(Slot slot, Result (*function)(Args...)) {
    functions_[static_cast<size_t>(slot)] = reinterpret_cast<void*>(function);
  }

  template <class T>
  void serve_release(Slot slot) {
    serve_plain(slot, +[](T* object) { delete object; });
  }

  /// For functions that only tune what Tercel does not have.
  void accept(std::initializer_list<Slot> slots);

 private:
  Api();

  template <class Body, class... Args>
  void serve_with(Slot slot, void (Body::* /*signature*/)(Args...) const) {
    serve_plain(
        slot, +[](typename Passed<Args>::Raw... arguments) -> Status* {
          try {
            Body{}(Passed<Args>::from(arguments)...);
            return nullptr;
          } catch (...) {
            return current_status();
          }
        });
  }

  std::array<void*, static_cast<size_t>(Slot::count)> functions_{};
};

/// `OrtApiBase`.
struct ApiBase {
  const Api* (*get_api)(uint32_t version);
  const char* (*get_version_string)();
};
extern const ApiBase kApiBase;

void serve_cuda_provider(Api& api);
void serve_custom_ops(Api& api);
void serve_inner_ops(Api& api);
void serve_kernel_calls(Api& api);
void serve_memory(Api& api);
void serve_options(Api& api);
void serve_runs(Api& api);
void serve_sessions(Api& api);
void serve_values(Api& api);

/// A client's array, which may be NULL if it is empty.
template <class T>
std::span<T> array_at(T* data, size_t count) {
  require_argument(data != nullptr || count == 0, "an array is NULL");
  return {data, count};
}

/// Fills a client's buffer of `size` items, and sets that to how many there are. A NULL buffer only asks for the size.
template <class Items, class T>
void copy_out(const Items& items, T* buffer, size_t& size) {
  const size_t room = std::exchange(size, items.size());
  if (buffer == nullptr) return;
  require_argument(room >= items.size(), "the buffer holds {} items, and {} are needed", room, items.size());
  std::copy(items.begin(), items.end(), buffer);
}

/// The same for text, with its terminator.
inline void copy_text_out(const std::string& text, char* buffer, size_t& size) {
  copy_out(std::span(text.c_str(), text.size() + 1), buffer, size);
}

}  // namespace tercel::ort
