#pragma once

#include <memory>
#include <string>

#include "formats/file.h"
#include "formats/folder.h"
#include "formats/onnx/proto.h"
#include "formats/original.h"

namespace tercel::onnx {

/// Reads the weights that a model keeps in other files. No path or link leads it out of the model's folder.
class ExternalData {
 public:
  /// With an empty folder, everything is refused.
  explicit ExternalData(ModelFolder folder) : folder_(std::move(folder)) {}

  /// The `size` bytes that a tensor's `external_data` describes. They are added to `pieces`, unless they are there.
  Buffer read(const TextPairs& description, size_t size, Original::Pieces& pieces);

 private:
  const File& open(std::string_view location);

  ModelFolder folder_;

  // Only the last file stays open, since a model may have one for each tensor.
  std::string location_;
  std::unique_ptr<File> file_;
};

}  // namespace tercel::onnx
