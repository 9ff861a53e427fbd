#include "formats/onnx/external_data.h"

#include <algorithm>
#include <charconv>

namespace tercel::onnx {
namespace {

namespace fs = std::filesystem;

std::uint64_t parse_count(std::string_view key, std::string_view text) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  require(error == std::errc() && end == text.end(), "its external data has the {} '{}'", key, text);
  return count;
}

/// `path` must be canonical.
bool lies_in(const fs::path& path, const fs::path& folder) {
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  return !error && std::mismatch(root.begin(), root.end(), path.begin(), path.end()).first == root.end();
}

}  // namespace

ExternalData ExternalData::beside(const fs::path& model) {
  ExternalData data(model.has_parent_path() ? model.parent_path() : ".");
  std::error_code ignored;
  data.linked_folder_ = fs::canonical(model, ignored).parent_path();
  return data;
}

Buffer ExternalData::read(const TextPairs& description, size_t size, Original::Pieces& pieces) {
  std::string_view location;
  std::uint64_t offset = 0;
  for (const auto& [key, text] : description) {
    if (key == "location") location = text;
    if (key == "offset") offset = parse_count(key, text);
    if (key == "length") {
      const std::uint64_t length = parse_count(key, text);
      require(length == size || length == 0, "it needs {} bytes, but its external data has {}", size, length);
    }
  }
  require(!location.empty() && location.find('\0') == std::string_view::npos, "its external data has no location");
  const Original::Extent extent{std::string(location), offset, size};
  if (const auto known = pieces.find(extent); known != pieces.end()) return known->second;
  const auto fetch = [&] { return open(location).read(offset, size); };
  return pieces[extent] = with_context(fetch, "external data '{}'", location);
}

const File& ExternalData::open(std::string_view location) {
  if (file_ && location == location_) return *file_;
  require_argument(!folder_.empty(), "a model in memory has no folder to find it in; load the model by its path");
  const fs::path relative = fs::path(location).lexically_normal();
  require(relative.is_relative() && *relative.begin() != "..", "the path leads out of the model's folder");
  std::error_code error;
  const fs::path path = fs::canonical(folder_ / relative, error);
  if (error) fail(ErrorCode::io, "cannot open the file: {}", error.message());
  require(lies_in(path, folder_) || lies_in(path, linked_folder_), "a link leads out of the model's folder");
  file_ = std::make_unique<File>(path);
  location_ = location;
  return *file_;
}

}  // namespace tercel::onnx
