#include <algorithm>
#include <cmath>
#include <functional>

#include "formats/ir/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::ir {
namespace {

/// Both inputs. Broadcasting by NumPy's rule covers "none" too.
std::pair<Value, Value> operands(const NodeLowering& node, Data data) {
  data.choice<bool>("auto_broadcast", {{"numpy", true}, {"none", true}, {"explicit", true}});
  return {node.input(0), node.input(1)};
}

template <UnaryKind kKind>
Lowered plain(NodeLowering& node, Data /*data*/) {
  return unary(kKind, node.input(0));
}

template <UnaryKind kKind>
Lowered rounding(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  return is_float(x.dtype()) ? unary(kKind, x) : x;
}

/// A function of real numbers. For integers, its result is rounded.
template <UnaryKind kKind>
Lowered real(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  if (is_float(x.dtype())) return unary(kKind, x);
  return cast(unary(UnaryKind::round, unary(kKind, cast(x, DType::f64))), x.dtype());
}

template <BinaryKind kKind>
Lowered arithmetic(NodeLowering& node, Data data) {
  const auto [a, b] = operands(node, data);
  return binary(kKind, a, b);
}

template <Value (*kCompare)(const Value&, const Value&), bool kSwapped = false>
Lowered comparison(NodeLowering& node, Data data) {
  const auto [a, b] = operands(node, data);
  return kSwapped ? kCompare(b, a) : kCompare(a, b);
}

Lowered divide(NodeLowering& node, Data data) {
  const auto [a, b] = operands(node, data);
  const bool floors = is_integer(a.dtype()) && data.flag("m_pythondiv", true);
  return floors ? compose::floor_divide(a, b) : a / b;
}

Lowered squared_difference(NodeLowering& node, Data data) {
  const auto [a, b] = operands(node, data);
  const Value difference = a - b;
  return difference * difference;
}

Lowered round(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  if (!is_float(x.dtype())) return x;
  const Value nearest = unary(UnaryKind::round, x);
  if (!data.choice<bool>("mode", {{"half_to_even", false}, {"half_away_from_zero", true}})) return nearest;
  return select(equal(abs(x - nearest), scalar_like(0.5, x)), x + unary(UnaryKind::sign, x) * 0.5, nearest);
}

Lowered clamp_between(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const double low = data.number("min");
  const double high = data.number("max");
  return is_float(x.dtype()) ? clamp(x, low, high) : clamp(x, std::ceil(low), std::floor(high));
}

Lowered prelu(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  const Value slope = node.input(1);
  const bool by_channel = slope.rank() == 1 && x.rank() >= 2 && slope.dim(0) == x.dim(1);
  return binary(BinaryKind::prelu, x, by_channel ? compose::aligned_at(slope, 1, x.rank()) : slope);
}

Lowered swish(NodeLowering& node, Data /*data*/) {
  return compose::swish(node.input(0), node.has_input(1) ? node.number(1) : 1);
}

Lowered gelu(NodeLowering& node, Data data) {
  return unary(data.choice<UnaryKind>("approximation_mode", {{"erf", UnaryKind::gelu}, {"tanh", UnaryKind::gelu_tanh}}),
               node.input(0));
}

Lowered is_infinite(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const auto equals = [&](std::string_view wanted, double infinity) {
    return equal(x, scalar_like(data.flag(wanted, true) ? infinity : NAN, x));
  };
  return compose::logical_or(equals("detect_negative", -INFINITY), equals("detect_positive", INFINITY));
}

/// OpenVINO computes in f32 where a graph says f16, so narrowing to a half-precision type is nominal.
Value as_type(const Value& x, DType to) {
  if (x.dtype() == to) return x;
  return narrowed(cast(widened(x), is_half(to) ? DType::f32 : to), to);
}

Lowered convert_to(const NodeLowering& node, DType to) { return Lowered::exactly({as_type(node.exact_input(0), to)}); }

bool holds_everywhere(const NodeLowering& node, const Value& condition) {
  if (!condition.is_constant()) return false;
  const Tensor flags = node.elements_of(condition);
  return std::ranges::all_of(flags.values<bool>(), std::identity());
}

Lowered fake_quantize(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const Value in_low = node.input(1);
  const Value in_high = node.input(2);
  const Value out_low = node.input(3);
  const Value out_high = node.input(4);
  const double steps = data.number("levels") - 1;
  require(steps >= 1, "expected at least 2 levels, got {}", steps + 1);
  const Value step = (out_high - out_low) / steps;
  const Value position = (x - in_low) / (in_high - in_low) * steps;
  const auto level_of = [&](const Value& place) { return unary(UnaryKind::round, place) * step + out_low; };
  const bool is_proper = holds_everywhere(node, less(in_low, in_high));
  const auto between_ends = [&](const Value& low, const Value& inside, const Value& high) {
    return select(less_equal(x, minimum(in_low, in_high)), low,
                  select(less(maximum(in_low, in_high), x), high, inside));
  };
  // Codes of 8 bits are what integer kernels take: signed ones for weights, and unsigned ones for the rest. A pruned
  // channel has a step of 0.
  const Value is_flat = equal(step, scalar_like(0, x));
  const Value zero = select(is_flat, scalar_like(0, x), -out_low / step);
  const bool has_codes =
      steps <= 255 && x.dtype() == DType::f32 &&
      holds_everywhere(node, select(is_flat, equal(out_low, step), less(scalar_like(0, x), abs(step))));
  if (has_codes && x.is_constant()) {
    const double middle = std::ceil(steps / 2);
    const Value level =
        is_proper ? clamp(position, 0, steps) : between_ends(scalar_like(0, x), position, scalar_like(steps, x));
    const Value codes = cast(unary(UnaryKind::round, level) - middle, DType::i8);
    return Value(Dequantize(), {codes, step, select(is_flat, zero, zero - middle)});
  }
  if (!is_proper) return between_ends(out_low, level_of(position), out_high);
  if (has_codes) {
    const Value scale = (in_high - in_low) / steps;
    const Value codes(Quantize{.shifts_first = true}, {steps < 255 ? minimum(x, in_high) : x, scale, -in_low / scale});
    return Value(Dequantize(), {codes, step, zero});
  }
  if (x.is_constant()) return level_of(clamp(position, 0, steps));
  // These steps are all ones that a kernel can apply as it stores its result.
  const Value scale = steps / (in_high - in_low);
  return level_of(minimum(maximum(x, in_low), in_high) * scale - in_low * scale);
}

void add_functions(OperatorTable& table) {
  table.add("Abs", plain<UnaryKind::abs>);
  table.add("Negative", plain<UnaryKind::neg>);
  table.add("Sign", plain<UnaryKind::sign>);
  table.add("Floor", rounding<UnaryKind::floor>);
  table.add("Ceiling", rounding<UnaryKind::ceil>);
  table.add("Round", round);
  table.add("Sqrt", real<UnaryKind::sqrt>);
  table.add("Exp", real<UnaryKind::exp>);
  table.add("Log", real<UnaryKind::log>);
  table.add("Erf", real<UnaryKind::erf>);
  table.add("Sin", real<UnaryKind::sin>);
  table.add("Cos", real<UnaryKind::cos>);
  table.add("Tan", real<UnaryKind::tan>);
  table.add("Asin", real<UnaryKind::asin>);
  table.add("Acos", real<UnaryKind::acos>);
  table.add("Atan", real<UnaryKind::atan>);
  table.add("Sinh", real<UnaryKind::sinh>);
  table.add("Cosh", real<UnaryKind::cosh>);
  table.add("Tanh", real<UnaryKind::tanh>);
  table.add("Asinh", real<UnaryKind::asinh>);
  table.add("Acosh", real<UnaryKind::acosh>);
  table.add("Atanh", real<UnaryKind::atanh>);
}

void add_activations(OperatorTable& table) {
  table.add("Clamp", clamp_between);
  table.add("Elu",
            [](NodeLowering& node, Data data) -> Lowered { return compose::elu(node.input(0), data.number("alpha")); });
  table.add("Gelu", gelu);
  table.add("HardSigmoid", [](NodeLowering& node, Data) -> Lowered {
    return compose::hard_sigmoid(node.input(0), node.number(1), node.number(2));
  });
  table.add("HSigmoid",
            [](NodeLowering& node, Data) -> Lowered { return compose::hard_sigmoid(node.input(0), 1.0 / 6, 0.5); });
  table.add("HSwish", plain<UnaryKind::hard_swish>);
  table.add("Mish", [](NodeLowering& node, Data) -> Lowered { return compose::mish(node.input(0)); });
  table.add("PReLU", prelu);
  table.add("ReLU", [](NodeLowering& node, Data) -> Lowered { return relu(node.input(0)); });
  table.add("Selu", [](NodeLowering& node, Data) -> Lowered {
    return compose::elu(node.input(0), node.number(1)) * node.input(2);
  });
  table.add("Sigmoid", real<UnaryKind::sigmoid>);
  table.add("SoftPlus", plain<UnaryKind::softplus>);
  table.add("SoftSign", [](NodeLowering& node, Data) -> Lowered { return compose::softsign(node.input(0)); });
  table.add("Swish", swish);
}

void add_arithmetic(OperatorTable& table) {
  table.add("Add", arithmetic<BinaryKind::add>);
  table.add("Subtract", arithmetic<BinaryKind::sub>);
  table.add("Multiply", arithmetic<BinaryKind::mul>);
  table.add("Divide", divide);
  table.add("Mod", arithmetic<BinaryKind::fmod>);
  table.add("FloorMod", arithmetic<BinaryKind::mod>);
  table.add("Power", arithmetic<BinaryKind::pow>);
  table.add("Minimum", arithmetic<BinaryKind::min>);
  table.add("Maximum", arithmetic<BinaryKind::max>);
  table.add("SquaredDifference", squared_difference);
  table.add("BitwiseAnd", arithmetic<BinaryKind::bit_and>);
  table.add("BitwiseOr", arithmetic<BinaryKind::bit_or>);
  table.add("BitwiseXor", arithmetic<BinaryKind::bit_xor>);
  table.add("BitwiseNot", plain<UnaryKind::invert>);
  table.add("BitwiseLeftShift", arithmetic<BinaryKind::shift_left>);
  table.add("BitwiseRightShift", arithmetic<BinaryKind::shift_right>);
}

void add_logic(OperatorTable& table) {
  table.add("Equal", comparison<equal>);
  table.add("NotEqual", comparison<compose::not_equal>);
  table.add("Less", comparison<less>);
  table.add("LessEqual", comparison<less_equal>);
  table.add("Greater", comparison<less, true>);
  table.add("GreaterEqual", comparison<less_equal, true>);
  table.add("LogicalAnd", arithmetic<BinaryKind::bit_and>);
  table.add("LogicalOr", arithmetic<BinaryKind::bit_or>);
  table.add("LogicalXor", arithmetic<BinaryKind::bit_xor>);
  table.add("LogicalNot", [](NodeLowering& node, Data) -> Lowered {
    return cast(compose::logical_not(cast(node.input(0), DType::boolean)), node.input(0).dtype());
  });
  table.add("IsFinite", [](NodeLowering& node, Data) -> Lowered { return compose::is_finite(node.input(0)); });
  table.add("IsInf", is_infinite);
  table.add("IsNaN", [](NodeLowering& node, Data) -> Lowered { return compose::is_nan(node.input(0)); });
  table.add("Select", [](NodeLowering& node, Data data) -> Lowered {
    const auto [condition, if_true] = operands(node, data);
    return select(condition, if_true, node.input(2));
  });
}

}  // namespace

void add_elementwise(OperatorTable& table) {
  add_functions(table);
  add_activations(table);
  add_arithmetic(table);
  add_logic(table);
  table.add("Convert", [](NodeLowering& node, Data data) { return convert_to(node, data.dtype("destination_type")); });
  table.add("ConvertLike", [](NodeLowering& node, Data) { return convert_to(node, node.exact_input(1).dtype()); });
  table.add("FakeQuantize", fake_quantize);
}

}  // namespace tercel::ir
