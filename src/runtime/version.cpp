#include "tercel/tercel.h"

namespace tercel {

std::string_view version() { return TERCEL_VERSION; }

}  // namespace tercel
