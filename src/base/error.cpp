#include "base/error.h"

namespace tercel {

void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, fmt::vformat(format, args));
}

void throw_in_context(const Error& error, fmt::string_view place, fmt::format_args args) {
  throw Error(error.code(), fmt::vformat(place, args) + ": " + error.what(), error.cause());
}

}  // namespace tercel
