#pragma once

#include "pictures/plugins.h"

namespace tercel::media {

/// Each loads its plugin at the first call.
const pictures::CodecsPlugin& codecs_plugin();
const pictures::VipsPlugin& vips_plugin();

}  // namespace tercel::media
