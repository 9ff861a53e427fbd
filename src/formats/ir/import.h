#pragma once

#include <string_view>

#include "formats/ir/weights.h"
#include "lowering/source.h"
#include "tercel/operators.h"

namespace tercel::ir {

/// Reads OpenVINO IR, version 10 or 11, from the content of its .xml file.
SourceModel import_model(std::string_view xml, Weights& weights, const Operators& added);

}  // namespace tercel::ir
