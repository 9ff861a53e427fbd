#pragma once

// A recurrent layer: one matrix product for the inputs of all steps, and then one `Recur`.

#include "graph/build.h"

namespace tercel::compose {

/// One direction of a layer. Gates are in the order that `CellKind` gives. The last three values are 0 if absent.
struct RecurrentLayer {
  Recur op;
  bool backwards = false;
  Value input_weights;  ///< [gates * hidden, inputs]
  Value state_weights;  ///< [gates * hidden, hidden]
  Value bias;           ///< [gates * hidden]
  Value extra;          ///< As for `Recur`.
  Value initial;        ///< [batch, states * hidden]
};

struct Recurrence {
  Value outputs;  ///< [steps, batch, hidden]
  Value last;     ///< [batch, states * hidden]
};

/// `x` is [steps, batch, inputs]. If there are `lengths`, each sequence ends there, and its further outputs are 0, as
/// is the last state of an empty one.
Recurrence recur(const Value& x, const RecurrentLayer& layer, const Value& lengths = {});

}  // namespace tercel::compose
