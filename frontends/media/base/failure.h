#pragma once

#include <fmt/core.h>

#include <new>
#include <string_view>
#include <system_error>

#include "support/failure.h"
#include "tercel/error.h"

/// The code that meets a fault gives the cause, and the public function that it came through adds the file's name.
namespace tercel::media {

using support::fail;

/// Runs `body`, and has any failure come out as an `Error` with `name` in front of its message.
template <class Body>
decltype(auto) naming(std::string_view name, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("{}: {}", name, error.what()));
  } catch (const std::system_error& error) {
    fail("{}: {}", name, error.code().message());
  } catch (const std::bad_alloc&) {
    fail<ErrorCode::out_of_memory>("{}: out of memory", name);
  }
}

}  // namespace tercel::media
