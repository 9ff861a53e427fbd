#include "formats/onnx/external_data.h"

#include "support/text.h"

namespace tercel::onnx {
namespace {

std::uint64_t parse_count(std::string_view key, std::string_view text) {
  const std::optional count = parse_number<std::uint64_t>(text);
  require(count.has_value(), "its external data has the {} '{}'", key, text);
  return *count;
}

}  // namespace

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
  file_ = std::make_unique<File>(folder_.find(location));
  location_ = location;
  return *file_;
}

}  // namespace tercel::onnx
