#pragma once

#include <filesystem>

namespace tercel {

/// The folder that a model's weights have to lie in. A model from a stranger could otherwise show any file in its
/// results.
class ModelFolder {
 public:
  explicit ModelFolder(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// If `model` is a link, the folder of its target counts as the model's too: download caches are laid out so.
  static ModelFolder of(const std::filesystem::path& model);

  bool empty() const { return folder_.empty(); }

  /// The real path of the file at `location`. Throws if there is none, or if a path or a link leads out of the folder.
  std::filesystem::path find(const std::filesystem::path& location) const;

 private:
  std::filesystem::path folder_;
  std::filesystem::path linked_folder_;
};

}  // namespace tercel
