#include "formats/folder.h"

#include <algorithm>

#include "base/error.h"

namespace tercel {
namespace {

namespace fs = std::filesystem;

/// `path` must be canonical.
bool lies_in(const fs::path& path, const fs::path& folder) {
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  return !error && std::mismatch(root.begin(), root.end(), path.begin(), path.end()).first == root.end();
}

}  // namespace

ModelFolder ModelFolder::of(const fs::path& model) {
  ModelFolder folder(model.has_parent_path() ? model.parent_path() : ".");
  std::error_code ignored;
  folder.linked_folder_ = fs::canonical(model, ignored).parent_path();
  return folder;
}

fs::path ModelFolder::find(const fs::path& location) const {
  const fs::path relative = location.lexically_normal();
  require(relative.is_relative() && *relative.begin() != "..", "the path leads out of the model's folder");
  std::error_code error;
  fs::path path = fs::canonical(folder_ / relative, error);
  if (error) fail(ErrorCode::io, "cannot open the file: {}", error.message());
  require(lies_in(path, folder_) || lies_in(path, linked_folder_), "a link leads out of the model's folder");
  return path;
}

}  // namespace tercel
