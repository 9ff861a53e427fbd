#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <stdexcept>
#include <string_view>

namespace tercel::cli {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

/// A wrong call, as opposed to a call that failed.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class Exception = std::runtime_error, class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw Exception(fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Runs `body`, and puts `place` in front of any failure's message.
template <class Exception = std::runtime_error, class Body>
decltype(auto) with_context(std::string_view place, const Body& body) {
  try {
    return body();
  } catch (const std::runtime_error& error) {
    fail<Exception>("{}: {}", place, error.what());
  }
}

/// Tells the user something on standard error.
inline void report(std::string_view message) {
  std::fprintf(stderr, "tercel: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace tercel::cli
