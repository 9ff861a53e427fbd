#pragma once

#include <filesystem>
#include <string_view>

#include "formats/source.h"

namespace tercel::ir {

/// Reads OpenVINO IR, version 10 or 11, from the content of its .xml file and the path of its .bin file.
SourceModel import_model(std::string_view xml, const std::filesystem::path& weights);

}  // namespace tercel::ir
