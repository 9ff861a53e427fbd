#pragma once

// Where C calls meet C++ exceptions.

#include <fmt/core.h>

#include <exception>
#include <memory>
#include <stdexcept>
#include <string_view>

namespace tercel::openvino {

/// The codes that are used here, as both APIs number them.
enum class Status {
  ok = 0,
  general_error = -1,
  not_implemented = -2,
  parameter_mismatch = -4,
  not_found = -5,
  out_of_bounds = -6,
  unexpected = -7,
  request_busy = -8,
  result_not_ready = -9,
  infer_not_started = -11,
  network_not_read = -12,
  invalid_c_param = -14,    ///< In the `ov_*` API alone, like the next.
  unknown_exception = -17,  ///< What an index out of range gives there.
};

/// A failure with a status of its own. Any other exception is a `general_error`.
class Failure : public std::runtime_error {
 public:
  Failure(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}

  Status status() const { return status_; }

 private:
  Status status_;
};

[[noreturn]] void throw_failure(Status status, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(Status status, fmt::format_string<const Args&...> format, const Args&... args) {
  throw_failure(status, format, fmt::make_format_args(args...));
}

template <class... Args>
void require(bool holds, Status status, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) throw_failure(status, format, fmt::make_format_args(args...));
}

template <class... Args>
void require(bool holds, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!holds) throw_failure(Status::general_error, format, fmt::make_format_args(args...));
}

/// Writes a line to standard error if the environment has TERCEL_LOG.
void log(std::string_view place, std::string_view message) noexcept;

/// Logs the failure and keeps its text for `tercel_last_error`.
Status record(const char* function, const std::exception_ptr& failure) noexcept;

/// A C function's argument that may not be null.
struct Required {
  Required(const auto* pointer) : is_given(pointer != nullptr) {}
  bool is_given;
};

/// Runs the body of a C function, unless one of the `required` pointers is null. It may return a `Status`.
template <class Body>
Status guarded(const char* function, std::initializer_list<Required> required, const Body& body) noexcept {
  try {
    for (const Required pointer : required) require(pointer.is_given, Status::invalid_c_param, "an argument is NULL");
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return Status::ok;
    } else {
      return body();
    }
  } catch (...) {
    return record(function, std::current_exception());
  }
}

/// Text for the caller, who returns it to a function that calls `delete[]`.
std::unique_ptr<char[]> copy_text(std::string_view text);

}  // namespace tercel::openvino
