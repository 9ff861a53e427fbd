#pragma once

#include <filesystem>
#include <span>

#include "formats/original.h"
#include "lowering/edits.h"
#include "lowering/source.h"
#include "tercel/operators.h"

namespace tercel {

/// It shares nothing with the file or the caller's bytes.
struct Reading {
  SourceModel source;
  Original original;
  std::vector<Edit> edits;  ///< Of a saved network; they have yet to be applied.
};

/// Reads the file that `find_model` gives, of whichever format; errors name it. If `weights` is empty, an IR model's
/// are beside it.
Reading read_model(const std::filesystem::path& location, const std::filesystem::path& weights,
                   const Operators& custom);

/// Reads ONNX or a saved network. External weights are refused if `data_folder` is empty.
Reading read_model(std::span<const std::byte> bytes, const std::filesystem::path& data_folder, const Operators& custom);

Reading read_ir_model(std::span<const std::byte> xml, std::span<const std::byte> weights, const Operators& custom);

}  // namespace tercel
