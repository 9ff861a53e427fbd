#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "tercel/buffer.h"

namespace tercel {

inline bool is_host(Location location) { return location.kind == Location::Kind::host; }

/// "the host", or "cuda:0".
inline std::string to_string(Location location) {
  return is_host(location) ? "the host" : "cuda:" + std::to_string(location.index);
}

}  // namespace tercel

template <>
struct fmt::formatter<tercel::Location> : tercel::FormatsAsString {};

namespace tercel {

/// For work that only the CPU does.
inline void require_on_host(Location location, std::string_view what) {
  require_argument(is_host(location), "{} must be on the host, but is on {}", what, location);
}

}  // namespace tercel
