#pragma once

// Transformers' image processors, as settings.

#include <string>

#include "vision/recipe/statement_writer.h"

namespace tercel {

/// States a processor's keys, and the defaults of its class or else of the model's type.
void read_processor(const Json& given, const std::string& model_type, const StatementWriter& say);

}  // namespace tercel
