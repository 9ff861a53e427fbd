#include "devices/cpu/plan/coded_weights.h"

#include <cmath>

#include "passes/rewrite.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

/// More than a format's own steps and all the rewrites after them come to.
constexpr int kMaxWeightSteps = 24;

/// The scale and the zero point have the codes' rank, and broadcast to them.
struct Parts {
  Value codes;
  Value scale;
  Value zero;
};

Value aligned(const Value& parameter, const Value& like) {
  return reshape(cast(parameter, DType::f32), with_rank(parameter.shape(), like.rank()));
}

/// What goes with a tensor's new shape. It is spelt out along the axes that merge with those on which it varies.
Value reshaped_parameter(const Value& parameter, const Shape& from, const Shape& to) {
  Shape spread = filled(from.rank(), 1);
  Shape result = filled(to.rank(), 1);
  for (int begin = 0, target = 0; begin < from.rank() && target < to.rank();) {
    // The next axes of each shape that have as many elements.
    int end = begin + 1;
    int target_end = target + 1;
    for (int64_t a = from[begin], b = to[target]; a != b;) a < b ? a *= from[end++] : b *= to[target_end++];
    const bool varies = subrange(parameter.shape(), begin, end).elements() > 1;
    for (; begin < end; ++begin) spread[begin] = varies ? from[begin] : 1;
    for (; target < target_end; ++target) result[target] = varies ? to[target] : 1;
  }
  return reshape(broadcast(parameter, spread), result);
}

/// The same move as `y`, of one of its operand's parameters.
Value moved_parameter(const Value& parameter, const Value& y) {
  if (y.as<Reshape>()) return reshaped_parameter(parameter, y.operand(0).shape(), y.shape());
  if (const auto* op = y.as<Transpose>()) return transpose(parameter, op->order);
  Slice part = *y.as<Slice>();
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (parameter.dim(axis) == 1) part.starts[axis] = 0, part.shape[axis] = 1;
  }
  return slice(parameter, part.starts, part.steps, part.shape);
}

std::optional<Parts> parts_of(const Value& y, int steps);

std::optional<Parts> parts_of_concat(const Value& y, int steps) {
  std::vector<Value> codes;
  std::vector<Value> scales;
  std::vector<Value> zeros;
  for (const Value& operand : y.operands()) {
    // Half the steps for each, so that nested ones cannot take long.
    const std::optional<Parts> part = parts_of(operand, steps / 2);
    if (!part || (!codes.empty() && codes[0].dtype() != part->codes.dtype())) return std::nullopt;
    const Shape column = with_dim(filled(y.rank(), 1), 0, operand.dim(0));
    if (broadcast_shapes(column, (part->scale * part->zero).shape()) != column) return std::nullopt;
    codes.push_back(part->codes);
    scales.push_back(broadcast(part->scale, column));
    zeros.push_back(broadcast(part->zero, column));
  }
  return Parts{concat(codes, 0), concat(scales, 0), concat(zeros, 0)};
}

std::optional<Parts> parts_of(const Value& y, int steps) {
  if (steps == 0 || y.operands().empty()) return std::nullopt;
  const Value& x = y.operand(0);
  if (y.as<Concat>()) return y.as<Concat>()->axis == 0 ? parts_of_concat(y, steps) : std::nullopt;
  if (is_elementwise(y) && x.shape() != y.shape()) return std::nullopt;
  if (y.as<Dequantize>()) return Parts{x, aligned(y.operand(1), y), aligned(y.operand(2), y)};
  const Value one = aligned(scalar(1, DType::f32), y);
  if (y.as<Cast>() && is_code(x.dtype())) return Parts{x, one, aligned(scalar(0, DType::f32), y)};

  const std::optional<Parts> inner = parts_of(x, steps - 1);
  if (!inner) return std::nullopt;
  const auto& [codes, scale, zero] = *inner;
  if (is(y, BinaryKind::mul)) return Parts{codes, scale * aligned(y.operand(1), y), zero};
  if (is(y, BinaryKind::sub) && same(scale, one)) return Parts{codes, scale, zero + aligned(y.operand(1), y)};
  if (y.as<Reshape>() || y.as<Transpose>() || y.as<Slice>())
    return Parts{Value(y.op(), {codes}), moved_parameter(scale, y), moved_parameter(zero, y)};
  return std::nullopt;
}

}  // namespace

std::optional<CodedWeights> find_codes(const Value& weights) {
  const std::optional<Parts> parts = parts_of(weights, kMaxWeightSteps);
  const Shape column{weights.dim(0), 1, 1, 1};
  if (!parts || broadcast_shapes(column, (parts->scale * parts->zero).shape()) != column) return std::nullopt;
  const auto listed = [&](const Value& parameter) { return reshape(broadcast(parameter, column), {column[0]}); };
  const Value zero = whole_zero_points(parts->zero, parts->codes.dtype());
  return zero ? std::optional(CodedWeights{parts->codes, listed(parts->scale), listed(zero)}) : std::nullopt;
}

Value whole_zero_points(const Value& zero, DType codes, bool is_from_range) {
  const float lowest = codes == DType::i8 ? -128 : 0;
  const auto is_code = [&](float number) {
    const float code = std::clamp(std::rint(number), lowest, lowest + 255);
    const float rounding = is_from_range ? (code - lowest) * (lowest + 255 - code) / 255 * 0x1p-10F : 0;
    return std::abs(number - code) <= 1e-4F + rounding;
  };
  const Value known = reference::fold(zero);
  const bool are_codes = std::ranges::all_of(known.as<Literal>()->tensor.values<float>(), is_code);
  return are_codes ? unary(UnaryKind::round, known) : Value();
}

}  // namespace tercel::cpu
