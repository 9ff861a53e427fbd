#pragma once

#include <string>
#include <string_view>

#include "support/text.h"
#include "tercel/tensor.h"

namespace tercel::cli {

/// `text` with its control characters escaped, so that a name from a file takes one line and cannot steer a terminal.
std::string printable(std::string_view text);

/// "f32[1,3,224,224]".
std::string describe(const Tensor& tensor);

}  // namespace tercel::cli
