#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tercel {

/// The names of the classes of "coco", "coco91" or "imagenet", or else none.
std::vector<std::string> built_in_labels(std::string_view name);

}  // namespace tercel
