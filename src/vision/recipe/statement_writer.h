#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "vision/recipe/json.h"
#include "vision/recipe/omissions.h"
#include "vision/recipe/statements.h"

namespace tercel {

/// States what one file says.
struct StatementWriter {
  Statements& statements;
  std::string source;

  void operator()(std::string_view name, const Json& value, std::string_view separator = ",") const {
    with_context([&] { statements.state(name, {setting_text(value, separator), source}); }, "{}", name);
  }

  /// Notes that the file asks for `what`, in place of which a caller can set one of `remedies`.
  void cannot(std::string_view remedies, std::string_view what) const {
    omit(statements, remedies, fmt::format("{} asks for {}, which Tercel does not implement", source, what));
  }
};

}  // namespace tercel
