#pragma once

#include "vision/recipe/processor_classes.h"
#include "vision/recipe/statement_writer.h"

namespace tercel {

/// States how one of Transformers' image processors resizes, crops and pads. `processor` has its class's defaults.
void read_processor_geometry(const Json& processor, SizeRule rule, const StatementWriter& say);

}  // namespace tercel
