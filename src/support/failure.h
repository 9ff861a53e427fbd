#pragma once

#include <fmt/core.h>

#include "tercel/error.h"

namespace tercel::support {

/// For the code that reads and writes files, outside the engine.
template <ErrorCode code = ErrorCode::io, class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw Error(code, fmt::vformat(format, fmt::make_format_args(args...)));
}

}  // namespace tercel::support
