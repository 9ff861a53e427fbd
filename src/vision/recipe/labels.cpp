#include "vision/recipe/labels.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "vision/recipe/built_in_labels.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

constexpr size_t kMaxClasses = 1'000'000;

}  // namespace

std::string Labels::name_of(int class_id) const { return class_id < std::ssize(names) ? names[class_id] : ""; }

void Labels::check_count(std::int64_t classes) const {
  require_argument(names.empty() || std::ssize(names) == classes, "{}: {} labels, but the model has {} classes", source,
                   names.size(), classes);
}

std::vector<std::string> parse_label_lines(std::string_view text) {
  text = as_utf8(text);
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  require_argument(!text.empty(), "there are no labels");
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  require_argument(std::ranges::count(text, line_end) < kMaxClasses, "there are over {} labels", kMaxClasses);
  const std::vector<std::string_view> lines = split(text, line_end);
  return {lines.begin(), lines.end()};
}

void set_label(std::vector<std::string>& names, std::string_view key, std::string name) {
  const size_t class_id = parse_number<size_t>(key).value_or(kMaxClasses);
  require(class_id < kMaxClasses, "expected a class's number, below {}, got {}", kMaxClasses, excerpt(key));
  if (class_id >= names.size()) names.resize(class_id + 1);
  names[class_id] = std::move(name);
}

Labels read_labels(const std::filesystem::path& path) {
  const auto read = [&] {
    std::vector<std::string> names = parse_label_lines(read_text(path));
    // Nothing in a file tells which of the older encodings it is in.
    const auto odd = std::ranges::find_if_not(names, is_utf8);
    require_argument(odd == names.end(), "line {} is not in UTF-8: save the file in that", odd - names.begin() + 1);
    return names;
  };
  return {with_context(read, "{}", path.string()), path.string()};
}

Labels labels_called(const std::string& name, const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / name;
  std::error_code unused;
  std::vector<std::string> names =
      std::filesystem::is_regular_file(path, unused) ? std::vector<std::string>() : built_in_labels(name);
  return names.empty() ? read_labels(path) : Labels{std::move(names), "built-in labels " + name};
}

}  // namespace tercel
