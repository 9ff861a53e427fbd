#pragma once

#include "streams/stream.h"

namespace tercel::cli {

/// Passes the packets of a URL, a V4L2 device or standard input to `stream`, and connects again as it says, until it is
/// over.
void receive(streams::Stream& stream);

}  // namespace tercel::cli
