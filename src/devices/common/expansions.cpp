#include "devices/common/expansions.h"

namespace tercel {

Value expand_normalize(const Normalize& op, const Value& x, Reducer reduced) {
  const Value centred = x - reduced(ReduceKind::mean, x, op.axes);
  return centred / sqrt(reduced(ReduceKind::mean, centred * centred, op.axes) + op.epsilon);
}

Value expand_softmax(const Softmax& op, const Value& x, Reducer reduced) {
  const Value powers = exp(x - reduced(ReduceKind::max, x, {op.axis}));
  return powers / reduced(ReduceKind::sum, powers, {op.axis});
}

Value resample_each_axis(const Value& y) {
  const Dims& axes = y.as<Resample>()->axes;
  Value x = y.operand(0);
  for (int i = 0; i < axes.rank(); ++i) {
    const Value& indices = y.operand(1 + 2 * i);
    x = is_float(y.dtype()) ? Value(Resample{{axes[i]}}, {x, indices, y.operand(2 + 2 * i)})
                            : gather(x, reshape(indices, {indices.dim(0)}), axes[i]);
  }
  return x;
}

}  // namespace tercel
