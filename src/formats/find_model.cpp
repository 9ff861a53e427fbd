#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "tercel/network.h"

namespace tercel {
namespace {

/// The names of the files in a folder that end as a model's does, in order.
std::vector<std::string> model_names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::filesystem::path name = entry->path().filename();
    const bool is_model = name.extension() == ".onnx" || name.extension() == ".xml" || name.extension() == ".tercel";
    if (is_model && !name.native().starts_with('.')) names.push_back(name);
  }
  if (error) fail(ErrorCode::io, "{}: cannot read the directory: {}", folder.native(), error.message());
  std::ranges::sort(names);
  return names;
}

}  // namespace

std::filesystem::path find_model(const std::filesystem::path& path) {
  std::error_code unreadable;
  if (!is_directory(path, unreadable)) return path;
  for (const char* usual : {"model.onnx", "onnx/model.onnx", "openvino_model.xml"}) {
    if (exists(path / usual, unreadable)) return path / usual;
  }
  std::vector<std::string> names = model_names_in(path);
  if (names.empty() && is_directory(path / "onnx", unreadable)) {
    for (const std::string& name : model_names_in(path / "onnx")) names.push_back("onnx/" + name);
  }
  if (names.size() == 1) return path / names.front();
  if (names.empty()) fail(ErrorCode::io, "{}: this directory has no .onnx, .xml or .tercel file", path.native());
  constexpr size_t kShown = 8;
  const std::string shown = fmt::to_string(fmt::join(std::span(names).first(std::min(names.size(), kShown)), ", "));
  fail(ErrorCode::io, "{}: this directory has {} models, so name one: {}{}", path.native(), names.size(), shown,
       names.size() > kShown ? ", ..." : "");
}

}  // namespace tercel
