#pragma once

#include "quantize/intake.h"
#include "quantize/judges/judge.h"

namespace tercel::quantize {

struct Outcome {
  Document document;
  QuantizerReport report;  ///< Without the sizes.
};

/// All that follows the last sample. `network` is the float model. Throws if the loss cannot be kept within the bound.
Outcome conclude(Intake& intake, const Network& network, const Judge& judge, const QuantizerOptions& options);

}  // namespace tercel::quantize
