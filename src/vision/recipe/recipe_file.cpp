#include <algorithm>

#include "base/error.h"
#include "vision/recipe/json.h"
#include "vision/recipe/settings.h"
#include "vision/recipe/statements.h"
#include "vision/recipe/text.h"

namespace tercel {
namespace {

void read_entry(const std::filesystem::path& path, std::string name, const Json& value, Statements& statements) {
  std::ranges::replace(name, '_', '-');
  if (name == "task") {
    statements.task = parse_task(setting_text(value));
  } else if (name != "labels") {
    const bool is_extent = name == "size" || name == "keypoints";
    statements.state(name, {setting_text(value, is_extent ? "x" : ","), path.string(), true});
  } else if (statements.labels.names.empty()) {
    statements.labels = value.is_string() ? labels_called(value.get<std::string>(), path.parent_path())
                                          : Labels{labels_from_json(value), path.string()};
  }
}

}  // namespace

std::filesystem::path recipe_file_of(const std::filesystem::path& model) {
  return find_model(model).replace_extension(".tercel.json");
}

void read_recipe_file(const std::filesystem::path& model, Statements& statements) {
  const std::filesystem::path path = recipe_file_of(model);
  if (!is_file(path)) return;
  reading(path, [&] {
    const Json recipe = parse_json_object(read_text(path));
    for (const auto& entry : recipe.items()) {
      if (entry.value().is_null()) continue;
      with_context([&] { read_entry(path, entry.key(), entry.value(), statements); }, "{}", excerpt(entry.key()));
    }
  });
}

}  // namespace tercel
