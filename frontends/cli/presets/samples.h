#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tercel/frame.h"

namespace tercel::cli {

/// One of the user's pictures, to try presets on.
struct Sample {
  std::string path;
  std::vector<int> classes;  ///< Those that a folder of its is named after, if any.
  Frame kept;                ///< Its pixels, if they need not be decoded again.

  Frame read() const;
};

/// The pictures in and below a folder. A sub-folder stands for a class if its name is the class's number, its label,
/// or one of the names in a label such as "n02123045 tabby, tabby cat". Case, underscores and dashes do not count.
std::vector<Sample> list_samples(const std::string& folder, const std::vector<std::string>& labels);

}  // namespace tercel::cli
