#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>

#include "tercel/buffer.h"

namespace tercel {

/// The bytes that a model was read from, kept so that it can be saved. They are the very memory that its weights use.
struct Original {
  /// A tensor that lies in `model`, and was slid back over a few bytes to be aligned.
  struct Moved {
    std::string overwritten;
    Buffer tensor;
  };

  /// A range of one of the files that hold weights.
  struct Extent {
    std::string file;  ///< As the model names it; empty for IR's .bin.
    std::uint64_t offset = 0;
    std::uint64_t size = 0;

    friend auto operator<=>(const Extent&, const Extent&) = default;
  };
  using Pieces = std::map<Extent, Buffer>;

  Buffer model;                          ///< The .onnx or .xml file, but for what has been moved.
  std::map<std::uint64_t, Moved> moved;  ///< By where each starts now.
  Pieces pieces;
};

}  // namespace tercel
