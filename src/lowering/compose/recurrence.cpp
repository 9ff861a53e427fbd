#include "lowering/compose/recurrence.h"

#include "lowering/compose/arithmetic.h"
#include "lowering/compose/indexing.h"
#include "lowering/compose/layout.h"

namespace tercel::compose {

Recurrence recur(const Value& x, const RecurrentLayer& layer, const Value& lengths) {
  require(x.rank() == 3, "expected steps, a batch and inputs, got {}", x);
  const int64_t steps = x.dim(0);
  const int64_t batch = x.dim(1);
  const int64_t hidden = table_size(layer.state_weights.dim(-1));
  require(!lengths || lengths.shape() == Shape{batch}, "the lengths do not suit the batch of {}", x);
  const auto or_zeros = [&](const Value& given, const Shape& shape) {
    return given ? given : full(shape, 0, x.dtype());
  };
  const auto in_running_order = [&](const Value& sequence) {
    if (!layer.backwards) return sequence;
    return lengths ? reverse_sequences(sequence, lengths, 0, 1) : flip(sequence, 0);
  };

  Value inputs = matmul(in_running_order(x), transpose(layer.input_weights, {1, 0}));
  if (layer.bias) inputs = inputs + layer.bias;
  const Value initial = or_zeros(layer.initial, {batch, layer.op.states() * hidden});
  const Value extra = or_zeros(layer.extra, {layer.op.extras() * hidden});
  const Value states(layer.op, {inputs, transpose(layer.state_weights, {1, 0}), initial, extra});
  const Value outputs = in_running_order(slice(states, 2, 0, hidden));
  if (steps == 0) return {outputs, initial};
  if (!lengths) return {outputs, squeeze(slice(states, 0, steps - 1, 1), {0})};

  const Value ends = reshape(cast(lengths, DType::i64), {1, batch, 1});
  const Value last = gather_elements(states, broadcast(ends - 1, with_dim(states.shape(), 0, 1)), 0);
  return {masked(less(positions_along(0, 3, steps), ends), outputs),
          squeeze(masked(less(scalar_like(0, ends), ends), last), {0})};
}

}  // namespace tercel::compose
