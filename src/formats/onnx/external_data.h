#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "formats/file.h"
#include "formats/onnx/proto.h"
#include "formats/original.h"

namespace tercel::onnx {

/// Reads the weights that a model keeps in other files. No path or link leads it out of the model's folder.
class ExternalData {
 public:
  /// With an empty folder, everything is refused.
  explicit ExternalData(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// If `model` is a link, the folder of its target counts as the model's too: download caches are laid out so.
  static ExternalData beside(const std::filesystem::path& model);

  /// The `size` bytes that a tensor's `external_data` describes. They are added to `pieces`, unless they are there.
  Buffer read(const TextPairs& description, size_t size, Original::Pieces& pieces);

 private:
  const File& open(std::string_view location);

  std::filesystem::path folder_;
  std::filesystem::path linked_folder_;

  // Only the last file stays open, since a model may have one for each tensor.
  std::string location_;
  std::unique_ptr<File> file_;
};

}  // namespace tercel::onnx
