// Compiled once for each library.

#include "release.h"

namespace tercel::openvino {

const char* build_string() { return TERCEL_BUILD_STRING; }

int type_numbering() { return TERCEL_TYPE_NUMBERING; }

}  // namespace tercel::openvino
