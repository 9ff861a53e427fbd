#pragma once

#include <fmt/core.h>

#include <new>
#include <string>

#include "tercel/dtype.h"
#include "tercel/error.h"
#include "tercel/shape.h"

namespace tercel {

/// Lets messages take a type that has a `to_string`: derive its `fmt::formatter` from this.
struct FormatsAsString {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const auto& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};

[[noreturn]] void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args args,
                              ErrorReason reason = ErrorReason::other);

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(code, format, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail(ErrorCode code, ErrorReason reason, fmt::format_string<const Args&...> format,
                       const Args&... args) {
  throw_error(code, format, fmt::make_format_args(args...), reason);
}

/// Checks something that a sound model guarantees. The message says what is wrong; `with_context` adds where.
template <class... Args>
void require(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) [[unlikely]] {
    throw_error(ErrorCode::invalid_model, format, fmt::make_format_args(args...));
  }
}

/// Checks that a node has the attributes, inputs and outputs that its operator asks for, whatever their sizes.
template <class... Args>
void require_well_formed(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) [[unlikely]] {
    throw_error(ErrorCode::invalid_model, format, fmt::make_format_args(args...), ErrorReason::malformed_node);
  }
}

/// Checks something that the caller of the public API is responsible for.
template <class... Args>
void require_argument(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) [[unlikely]] {
    throw_error(ErrorCode::invalid_argument, format, fmt::make_format_args(args...));
  }
}

/// Throws `error` again, with the formatted place in front of its message.
[[noreturn]] void throw_in_context(const Error& error, fmt::string_view place, fmt::format_args args);

/// Runs `body`, and puts the formatted place in front of any error that it throws.
template <class Body, class... Args>
decltype(auto) with_context(const Body& body, fmt::format_string<const Args&...> place, const Args&... args) {
  try {
    return body();
  } catch (const Error& error) {
    throw_in_context(error, place, fmt::make_format_args(args...));
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "{}: out of memory", fmt::vformat(place, fmt::make_format_args(args...)));
  }
}

}  // namespace tercel

template <>
struct fmt::formatter<tercel::DType> : tercel::FormatsAsString {};
template <>
struct fmt::formatter<tercel::Shape> : tercel::FormatsAsString {};
