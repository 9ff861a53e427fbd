#pragma once

#include <string_view>

namespace tercel::fuzz {

/// Reads one file and runs what it holds, and tells whether that ran to the end. Only a refusal is caught, so any other
/// exception ends the process, as a crash does.
using Target = bool (*)(std::string_view file);

/// "onnx", "ir", "npy" or "saved". Throws for any other name.
Target find_target(std::string_view name);

/// The IR target takes one file: the XML, this, and the weights.
inline constexpr char kEndOfXml = '\0';

/// Where the parts of a saved network's header lie.
inline constexpr std::size_t kChecksumOffset = 12;
inline constexpr std::size_t kManifestSizeOffset = 16;
inline constexpr std::size_t kManifestOffset = 24;

}  // namespace tercel::fuzz
