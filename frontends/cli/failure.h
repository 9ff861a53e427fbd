#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

#include "tercel/media/sources.h"
#include "text.h"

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

/// Runs `body`. Returns why it failed, or nothing.
template <class Body>
std::string fault_of(const Body& body) {
  try {
    body();
    return {};
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();
  }
}

/// A message as a line for standard error. Any argument may be a camera's URL that was put in the wrong place.
inline std::string as_report(std::string_view message) {
  return fmt::format("tercel: {}\n", printable(media::hide_secrets_in_message(std::string(message))));
}

inline void report(std::string_view message) { std::fputs(as_report(message).c_str(), stderr); }

}  // namespace tercel::cli
