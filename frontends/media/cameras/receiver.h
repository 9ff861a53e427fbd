#pragma once

#include <string>

#include "streams/stream.h"

namespace tercel::media {

streams::LibavBuild libav_build();

/// Whether any protocol, container or device knows the option.
bool is_source_option(const std::string& name);

/// Passes the packets of a URL, a V4L2 device or standard input to `stream`, and connects again as it says, until it is
/// over.
void receive(streams::Stream& stream);

}  // namespace tercel::media
