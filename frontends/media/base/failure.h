#pragma once

#include <fmt/core.h>

#include <string_view>

#include "tercel/error.h"

/// The code that meets a fault gives the cause, and the public function that it came through adds the file's name.
namespace tercel::media {

template <ErrorCode code = ErrorCode::io, class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw Error(code, fmt::vformat(format, fmt::make_format_args(args...)));
}

/// Runs `body`, and puts `name` in front of the message of any `Error`.
template <class Body>
decltype(auto) naming(std::string_view name, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", name, error.what()));
  }
}

}  // namespace tercel::media
