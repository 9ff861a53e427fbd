#include "lowering/compose/arithmetic.h"

#include <cmath>

#include "lowering/compose/layout.h"

namespace tercel::compose {
namespace {

/// `log_sum_exp` for elements whose largest is 0. Summing its 1 apart keeps the small terms from being rounded away.
Value log_sum_exp_shifted(const Value& x, const Dims& axes) {
  const Value is_largest = equal(x, scalar_like(0, x));
  const Value others = sum(select(is_largest, scalar_like(0, x), exp(x)), axes);
  return log1p(others + (sum(cast(is_largest, x.dtype()), axes) - 1));
}

}  // namespace

Value scaled(const Value& x, double factor) {
  if (factor == 1) return x;
  return factor == std::trunc(factor) ? x * factor : cast(as_float(x) * factor, x.dtype());
}

Value power(const Value& base, const Value& exponent) {
  const Value x = is_float(exponent.dtype()) ? as_float(base) : base;
  return cast(binary(BinaryKind::pow, x, cast(exponent, x.dtype())), base.dtype());
}

// tanh(x / 2) = (exp(x) - 1) / (exp(x) + 1), and neither factor cancels.
Value expm1(const Value& x) { return tanh(x * 0.5) * (exp(x) + 1); }

// Near 0, log(1 + x) = 2 atanh(x / (2 + x)).
Value log1p(const Value& x) {
  return select(less(abs(x), scalar_like(0.5, x)), 2 * unary(UnaryKind::atanh, x / (x + 2)), log(x + 1));
}

Value elu(const Value& x, double alpha) { return select(less(x, scalar_like(0, x)), scaled(exp(x) - 1, alpha), x); }

Value swish(const Value& x, double beta) { return beta == 1 ? unary(UnaryKind::silu, x) : x * sigmoid(x * beta); }

Value variance(const Value& x, const Dims& axes) {
  const Value centred = x - mean(x, axes);
  return mean(centred * centred, axes);
}

Value log_sum_exp(const Value& x, const Dims& axes) {
  const Value largest = reduce(ReduceKind::max, x, axes);
  const Value shift = masked(is_finite(largest), largest);
  return log_sum_exp_shifted(x - shift, axes) + shift;
}

Value lp_norm(const Value& x, const Dims& axes, double p) {
  if (p == 1) return sum(abs(x), axes);
  if (p == 2) return sqrt(sum(x * x, axes));
  require(p > 0, "there is no norm of order {}", p);
  return power(sum(power(abs(x), scalar_like(p, x)), axes), scalar_like(1 / p, x));
}

Value arg_extreme(const Value& x, int64_t axis, bool largest, bool last) {
  if (last) return static_cast<double>(x.dim(axis) - 1) - arg_extreme(flip(x, axis), axis, largest);
  return {TopK{resolve_axis(axis, x.rank()), 1, largest}, {x}};
}

Value standardize(const Value& x, const Dims& axes, double epsilon) {
  return (x - mean(x, axes)) / (sqrt(variance(x, axes)) + epsilon);
}

Value log_softmax(const Value& x, int64_t axis) {
  const Value shifted = x - reduce(ReduceKind::max, x, {axis});
  return shifted - log_sum_exp_shifted(shifted, {axis});
}

Value running(ReduceKind kind, const Value& x, int64_t axis, bool exclusive, bool reverse) {
  const int at = resolve_axis(axis, x.rank());
  if (reverse) return flip(running(kind, flip(x, at), at, exclusive, false), at);
  if (!exclusive) return {Accumulate{kind, at}, {x}};
  const Value identity = scalar_like(kind == ReduceKind::product ? 1 : 0, x);
  return {Accumulate{kind, at}, {pad_axis(x, at, 1, -1, identity)}};
}

// No one shift suits all prefixes, so each round joins two results that cover half as many elements.
Value running_log_sum_exp(const Value& x, int64_t axis) {
  const int at = resolve_axis(axis, x.rank());
  Value y = x;
  for (int64_t reach = 1; x.elements() > 0 && reach < x.dim(at); reach *= 2) {
    const Value earlier = pad_axis(y, at, reach, -reach, scalar_like(-kInfinity, x));
    const Value gap = masked(not_equal(y, earlier), abs(y - earlier));
    y = maximum(y, earlier) + unary(UnaryKind::softplus, -gap);
  }
  return y;
}

Value numpy_matmul(const Value& a, const Value& b) {
  if (b.rank() == 1) return squeeze(numpy_matmul(a, unsqueeze(b, {1})), {-1});
  if (a.rank() == 1) return squeeze(matmul(unsqueeze(a, {0}), b), {-2});
  return matmul(a, b);
}

Value per_channel(const Value& vector, const Value& x) {
  // A lone vector is a batch of samples with one channel.
  if (x.rank() == 1) return cast(reshape(vector, {}), x.dtype());
  Value aligned = cast(aligned_at(vector, 1, x.rank()), x.dtype());
  require(broadcast_shapes(aligned.shape(), x.shape()) == x.shape(), "{} does not fit the channels of {}", vector, x);
  return aligned;
}

Value scale_channels(const Value& x, const Value& scale, const Value& bias) {
  return x * per_channel(scale, x) + per_channel(bias, x);
}

Value batch_norm(const Value& x, const Value& scale, const Value& bias, const Value& mean, const Value& variance,
                 double epsilon) {
  const DType dtype = x.dtype();
  const Value factor = cast(scale, dtype) / sqrt(cast(variance, dtype) + epsilon);
  return scale_channels(x, factor, cast(bias, dtype) - cast(mean, dtype) * factor);
}

Value group_norm(const Value& x, int64_t groups, double epsilon) {
  require(groups >= 1 && x.dim(1) % groups == 0, "the channels of {} do not divide into {} groups", x, groups);
  if (groups == x.dim(1)) return normalize(x, axes_from(2, x.rank()), epsilon);
  const Value grouped = reshape(x, {x.dim(0), groups, elements_between(x, 1, x.rank()) / groups});
  return reshape(normalize(grouped, {2}, epsilon), x.shape());
}

Value rms_norm(const Value& x, const Dims& axes, double epsilon) { return x / sqrt(mean(x * x, axes) + epsilon); }

}  // namespace tercel::compose
