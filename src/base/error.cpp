#include "base/error.h"

namespace tercel {

void throw_error(ErrorCode code, fmt::string_view format, fmt::format_args args, ErrorReason reason) {
  throw Error(code, reason, fmt::vformat(format, args));
}

void throw_in_context(const Error& error, fmt::string_view place, fmt::format_args args) {
  throw Error(error.code(), error.reason(), fmt::vformat(place, args) + ": " + error.what(), error.cause());
}

}  // namespace tercel
