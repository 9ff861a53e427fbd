#include "status.h"

#include <cstdio>
#include <cstdlib>

#include "c_api/ie_c_api.h"

namespace tercel::openvino {
namespace {

/// Not a string: this takes no allocation when memory has run out, and can be used while a thread is exiting.
thread_local char last_message[2048];

void remember(const char* function, const char* message) {
  std::snprintf(last_message, sizeof last_message, "%s", message);
  log(function, message);
}

}  // namespace

void throw_failure(Status status, fmt::string_view format, fmt::format_args args) {
  throw Failure(status, fmt::vformat(format, args));
}

void log(std::string_view place, std::string_view message) noexcept {
  const char* setting = std::getenv("TERCEL_LOG");
  if (setting == nullptr || *setting == '\0' || std::string_view(setting) == "0") return;
  std::fprintf(stderr, "tercel: %.*s: %.*s\n", static_cast<int>(place.size()), place.data(),
               static_cast<int>(message.size()), message.data());
}

Status record(const char* function, const std::exception_ptr& failure) noexcept {
  Status status = Status::general_error;
  try {
    std::rethrow_exception(failure);
  } catch (const Failure& error) {
    status = error.status();
    remember(function, error.what());
  } catch (const std::exception& error) {
    remember(function, error.what());
  } catch (...) {
    remember(function, "an unknown exception");
  }
  return status;
}

std::unique_ptr<char[]> copy_text(std::string_view text) {
  auto copy = std::make_unique<char[]>(text.size() + 1);
  text.copy(copy.get(), text.size());
  return copy;
}

}  // namespace tercel::openvino

const char* tercel_last_error() { return tercel::openvino::last_message; }
