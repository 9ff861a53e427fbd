#include "vision/recipe/omissions.h"

#include <algorithm>

#include "base/error.h"
#include "vision/recipe/text.h"

namespace tercel {

void omit(Statements& statements, std::string_view remedies, std::string reason) {
  const auto is_stated = [&](std::string_view name) {
    return name == "labels" ? !statements.labels.names.empty() : statements.has(name);
  };
  if (std::ranges::none_of(split(remedies, ' '), is_stated)) {
    statements.omissions.push_back({std::string(remedies), std::move(reason)});
  }
}

void refuse_omissions(const Statements& statements, Task task) {
  const std::vector<Setting> own = settings_of(task);
  std::string message;
  for (const auto& [remedies, reason] : statements.omissions) {
    std::vector<std::string_view> names = split(remedies, ' ');
    std::erase_if(names, [&](std::string_view name) { return std::ranges::count(own, name, &Setting::name) == 0; });
    if (names.empty()) continue;
    message += fmt::format("{}{}; to run the model anyway, set {}", message.empty() ? "" : ". Also, ", reason,
                           alternatives(names));
    if (remedies == kScalingSettings) message += task == Task::filter ? "" : ", and check size and fit";
  }
  if (!message.empty()) fail(ErrorCode::unsupported, "{}", message);
}

}  // namespace tercel
