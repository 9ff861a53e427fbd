#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <utility>

#include "formats/file.h"
#include "formats/folder.h"
#include "formats/original.h"
#include "graph/value.h"

namespace tercel::ir {

/// The .bin file. It is opened for the first constant, since a model without any needs none.
class Weights {
 public:
  /// What is read is added to `pieces`, and what is there already is not read, so equal constants are stored once.
  Weights(std::filesystem::path path, std::optional<ModelFolder> folder, Original::Pieces& pieces)
      : path_(std::move(path)), folder_(std::move(folder)), pieces_(pieces) {}
  Weights(std::span<const std::byte> content, Original::Pieces& pieces) : content_(content), pieces_(pieces) {}

  /// Elements narrower than a byte are widened to one.
  Value read(std::string_view element_type, const Shape& shape, int64_t offset, int64_t size);

 private:
  Buffer bytes(int64_t offset, int64_t size);
  Buffer fetch(std::uint64_t offset, std::uint64_t size);

  std::filesystem::path path_;         ///< Empty if the weights are `content_`.
  std::optional<ModelFolder> folder_;  ///< If the file has to lie in one.
  std::optional<File> file_;
  std::span<const std::byte> content_;
  Original::Pieces& pieces_;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace tercel::ir
