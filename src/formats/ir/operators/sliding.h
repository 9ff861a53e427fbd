#pragma once

#include "formats/ir/data.h"
#include "lowering/compose/windows.h"

namespace tercel::ir {

/// What `strides`, `auto_pad`, `pads_begin` and `pads_end` say.
inline compose::Sliding sliding_of(Data data) {
  using compose::AutoPad;
  compose::Sliding sliding{.strides = data.dims("strides")};
  if (data.word("auto_pad", "") == "valid") return sliding;
  sliding.auto_pad = data.choice<AutoPad>("auto_pad", {{"explicit", AutoPad::none},
                                                       {"notset", AutoPad::none},
                                                       {"same_upper", AutoPad::same_upper},
                                                       {"same_lower", AutoPad::same_lower}});
  if (sliding.auto_pad != AutoPad::none) return sliding;
  sliding.before = data.dims("pads_begin");
  sliding.after = data.dims("pads_end");
  return sliding;
}

/// With `dilations` too. Files give those to some layers that have none, so the operator has to choose.
inline compose::Sliding dilated_sliding_of(Data data) {
  compose::Sliding sliding = sliding_of(data);
  sliding.dilations = data.dims("dilations");
  return sliding;
}

}  // namespace tercel::ir
