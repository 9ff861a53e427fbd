#pragma once

#include <filesystem>
#include <span>

#include "formats/source.h"

namespace tercel {

/// Reads a model file, of whichever format. The result shares nothing with the file, and errors name it.
SourceModel read_model(const std::filesystem::path& path);

/// Reads ONNX bytes, and shares nothing with them. External weights are refused if `data_folder` is empty.
SourceModel read_model(std::span<const std::byte> onnx, const std::filesystem::path& data_folder);

}  // namespace tercel
