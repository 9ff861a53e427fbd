#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "formats/file.h"
#include "graph/value.h"

namespace tercel::ir {

/// The .bin file. It is opened for the first constant, since a model without any needs none.
class Weights {
 public:
  explicit Weights(std::filesystem::path path) : path_(std::move(path)) {}

  /// Elements narrower than a byte are widened to one.
  Value read(std::string_view element_type, const Shape& shape, int64_t offset, int64_t size);

 private:
  Buffer bytes(int64_t offset, int64_t size);

  std::filesystem::path path_;
  std::optional<File> file_;
  std::map<std::pair<int64_t, int64_t>, Buffer> ranges_;  ///< Equal constants are stored once.
  std::uint64_t bytes_read_ = 0;
};

}  // namespace tercel::ir
