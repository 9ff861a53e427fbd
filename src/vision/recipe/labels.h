#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tercel {

/// The names of the classes, and where they came from. There may be none.
struct Labels {
  std::vector<std::string> names;
  std::string source;

  /// Empty for a class with no name.
  std::string name_of(int class_id) const;

  /// Throws if there are names, but not this many: one too few or many, for a background class, makes all wrong.
  void check_count(std::int64_t classes) const;
};

/// One label a line. A blank line is a class with no name, unless only blank lines follow it.
std::vector<std::string> parse_label_lines(std::string_view text);

/// Names the class whose number `key` spells.
void set_label(std::vector<std::string>& names, std::string_view key, std::string name);

Labels read_labels(const std::filesystem::path& path);

/// Those in the file of this name, if `folder` has one, or else the built-in ones.
Labels labels_called(const std::string& name, const std::filesystem::path& folder = {});

}  // namespace tercel
