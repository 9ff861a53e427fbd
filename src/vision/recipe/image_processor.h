#pragma once

// Transformers' image processors, as settings.

#include <string>
#include <string_view>

#include "base/error.h"
#include "vision/recipe/json.h"
#include "vision/recipe/statements.h"

namespace tercel {

/// States what one file says.
struct StatementWriter {
  Statements& statements;
  std::string source;

  void operator()(std::string_view name, const Json& value, std::string_view separator = ",") const {
    with_context([&] { statements.state(name, {setting_text(value, separator), source}); }, "{}", name);
  }
};

/// Whether a processor's class or a model's type is one of `families`, such as "detr rtdetr".
bool is_among(std::string_view families, std::string_view name);

/// States a processor's keys, and the defaults of its class or else of the model's type.
void read_processor(const Json& given, const std::string& model_type, const StatementWriter& say);

}  // namespace tercel
