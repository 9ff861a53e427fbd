// Arithmetic, comparisons, activations and casts.

#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::onnx {
namespace {

using namespace compose;

/// Before NumPy's broadcasting came in with operator set 7, an attribute said where the second operand starts.
Value second(Node& node) {
  const Value b = node.input(1);
  return node.has("axis") && b.elements() != 1 ? aligned_at(b, node.get<int64_t>("axis"), node.exact_input(0).rank())
                                               : b;
}

OperatorTable::Lower applies(UnaryKind kind) {
  return [kind](Node& node) { return unary(kind, node.input(0)); };
}

OperatorTable::Lower applies(BinaryKind kind) {
  return [kind](Node& node) { return binary(kind, node.input(0), second(node)); };
}

Value combine_all(Node& node, BinaryKind kind) {
  Value result = node.input(0);
  for (size_t index = 1; index < node.input_count(); ++index) result = binary(kind, result, node.input(index));
  return result;
}

Value lower_erf(Node& node) {
  const Value x = node.input(0);
  return cast(unary(UnaryKind::erf, as_float(x)), x.dtype());
}

/// The logarithm of a sum of exponentials, written out, gets the form that neither overflows nor loses small terms.
Value lower_log(Node& node) {
  const Value x = node.input(0);
  const auto* total = x.as<Reduce>();
  const auto* term = total && total->kind == ReduceKind::sum ? x.operand(0).as<Unary>() : nullptr;
  return term && term->kind == UnaryKind::exp ? log_sum_exp(x.operand(0).operand(0), total->axes) : log(x);
}

Value lower_mod(Node& node) {
  return binary(flag(node, "fmod") ? BinaryKind::fmod : BinaryKind::mod, node.input(0), node.input(1));
}

Value lower_bit_shift(Node& node) {
  const auto kind =
      choice<BinaryKind>(node, "direction", {{"LEFT", BinaryKind::shift_left}, {"RIGHT", BinaryKind::shift_right}});
  return binary(kind, node.input(0), node.input(1));
}

Value lower_is_inf(Node& node) {
  const Value x = node.input(0);
  const bool positive = flag(node, "detect_positive", true);
  const bool negative = flag(node, "detect_negative", true);
  if (!positive && !negative) return full(x.shape(), 0, DType::boolean);
  return equal(positive && negative ? abs(x) : x, scalar_like(positive ? kInfinity : -kInfinity, x));
}

Value lower_clip(Node& node) {
  Value x = node.input(0);
  const auto bound = [&](std::string_view attribute, size_t index) {
    if (node.has_input(index)) return reshape(node.input(index), {});
    return node.has(attribute) ? scalar_like(node.get<double>(attribute), x) : Value();
  };
  if (const Value low = bound("min", 1)) x = maximum(x, low);
  if (const Value high = bound("max", 2)) x = minimum(x, high);
  return x;
}

Value lower_prelu(Node& node) {
  const Value x = node.input(0);
  const Value slope = node.input(1);
  const bool by_channel = node.version() < 7 && slope.rank() == 1 && x.rank() > 2;
  return binary(BinaryKind::prelu, x, by_channel ? per_channel(slope, x) : slope);
}

Value lower_selu(Node& node) {
  return elu(node.input(0), node.get<double>("alpha", 1.67326319217681884765625)) *
         node.get<double>("gamma", 1.05070102214813232421875);
}

Value lower_celu(Node& node) {
  const Value x = node.input(0);
  const double alpha = node.get<double>("alpha", 1);
  return select(less(x, scalar_like(0, x)), scaled(exp(scaled(x, 1 / alpha)) - 1, alpha), x);
}

Value lower_hard_sigmoid(Node& node) {
  return hard_sigmoid(node.input(0), node.get<double>("alpha", 0.2F), node.get<double>("beta", 0.5));
}

Value lower_thresholded_relu(Node& node) {
  const Value x = node.input(0);
  return masked(less(scalar_like(node.get<double>("alpha", 1), x), x), x);
}

Value lower_shrink(Node& node) {
  const Value x = as_float(node.input(0));
  const Value threshold = scalar_like(node.get<double>("lambd", 0.5), x);
  const double bias = node.get<double>("bias", 0);
  return cast(select(less(x, -threshold), x + bias, masked(less(threshold, x), x - bias)), node.input(0).dtype());
}

Value lower_gelu(Node& node) {
  return unary(choice<UnaryKind>(node, "approximate", {{"none", UnaryKind::gelu}, {"tanh", UnaryKind::gelu_tanh}}),
               node.input(0));
}

Value lower_swish(Node& node) { return swish(node.input(0), node.get<double>("alpha", 1)); }

Lowered cast_input(Node& node, DType to) {
  const Value& x = node.exact_input(0);
  return Lowered::exactly({x.dtype() == to ? x : cast(widened(x), to)});
}

Lowered lower_bit_cast(Node& node) {
  return Lowered::exactly({Value(Bitcast{to_dtype(node.get<int64_t>("to"))}, {node.exact_input(0)})});
}

Lowered lower_dropout(Node& node) {
  const bool training = node.has_input(2) && node.integer(2) != 0;
  if (training && (!node.has_input(1) || node.number(1) != 0)) {
    fail(ErrorCode::unsupported, "dropping elements at random is for training");
  }
  const Value x = node.input(0);
  if (!node.wants_output(1)) return x;
  return {x, full(x.shape(), 1, node.version() < 10 ? x.dtype() : DType::boolean)};
}

void add_arithmetic(OperatorTable& table) {
  table.add("Abs", applies(UnaryKind::abs));
  table.add("Acos", applies(UnaryKind::acos));
  table.add("Acosh", applies(UnaryKind::acosh));
  table.add("Add", applies(BinaryKind::add));
  table.add("Asin", applies(UnaryKind::asin));
  table.add("Asinh", applies(UnaryKind::asinh));
  table.add("Atan", applies(UnaryKind::atan));
  table.add("Atanh", applies(UnaryKind::atanh));
  table.add("Ceil", applies(UnaryKind::ceil));
  table.add("Cos", applies(UnaryKind::cos));
  table.add("Cosh", applies(UnaryKind::cosh));
  table.add("Div", applies(BinaryKind::div));
  table.add("Erf", lower_erf);
  table.add("Exp", applies(UnaryKind::exp));
  table.add("Expm1", [](Node& node) { return expm1(node.input(0)); });
  table.add("Floor", applies(UnaryKind::floor));
  table.add("Log", lower_log);
  table.add("Log1p", [](Node& node) { return log1p(node.input(0)); });
  table.add("Max", [](Node& node) { return combine_all(node, BinaryKind::max); });
  table.add("Mean", [](Node& node) { return combine_all(node, BinaryKind::add) / node.input_count(); });
  table.add("Min", [](Node& node) { return combine_all(node, BinaryKind::min); });
  table.add("Mod", lower_mod);
  table.add("Mul", applies(BinaryKind::mul));
  table.add("Neg", applies(UnaryKind::neg));
  table.add("Pow", [](Node& node) { return power(node.input(0), second(node)); });
  table.add("Reciprocal", [](Node& node) { return 1 / node.input(0); });
  table.add("Round", applies(UnaryKind::round));
  table.add("Sign", applies(UnaryKind::sign));
  table.add("Sin", applies(UnaryKind::sin));
  table.add("Sinh", applies(UnaryKind::sinh));
  table.add("Sqrt", applies(UnaryKind::sqrt));
  table.add("Sub", applies(BinaryKind::sub));
  table.add("Sum", [](Node& node) { return combine_all(node, BinaryKind::add); });
  table.add("Tan", applies(UnaryKind::tan));
}

void add_logic(OperatorTable& table) {
  table.add("And", applies(BinaryKind::bit_and));
  table.add("BitShift", lower_bit_shift);
  table.add("BitwiseAnd", applies(BinaryKind::bit_and));
  table.add("BitwiseNot", applies(UnaryKind::invert));
  table.add("BitwiseOr", applies(BinaryKind::bit_or));
  table.add("BitwiseXor", applies(BinaryKind::bit_xor));
  table.add("Equal", [](Node& node) { return equal(node.input(0), second(node)); });
  table.add("Greater", [](Node& node) { return less(second(node), node.input(0)); });
  table.add("GreaterOrEqual", [](Node& node) { return less_equal(node.input(1), node.input(0)); });
  table.add("IsInf", lower_is_inf);
  table.add("IsNaN", [](Node& node) { return is_nan(node.input(0)); });
  table.add("Less", [](Node& node) { return less(node.input(0), second(node)); });
  table.add("LessOrEqual", [](Node& node) { return less_equal(node.input(0), node.input(1)); });
  table.add("Not", applies(UnaryKind::invert));
  table.add("Or", applies(BinaryKind::bit_or));
  table.add("Where", [](Node& node) { return select(node.input(0), node.input(1), node.input(2)); });
  table.add("Xor", applies(BinaryKind::bit_xor));
}

void add_activations(OperatorTable& table) {
  table.add("Celu", lower_celu);
  table.add("Clip", lower_clip);
  table.add("Elu", [](Node& node) { return elu(node.input(0), node.get<double>("alpha", 1)); });
  table.add("GeGLU", [](Node& node) { return lower_gelu(node) * node.input(1); });
  table.add("Gelu", lower_gelu);
  table.add("HardSigmoid", lower_hard_sigmoid);
  table.add("HardSwish", applies(UnaryKind::hard_swish));
  table.add("LeakyRelu", [](Node& node) { return leaky_relu(node.input(0), node.get<double>("alpha", 0.01F)); });
  table.add("Mish", [](Node& node) { return mish(node.input(0)); });
  table.add("PRelu", lower_prelu);
  table.add("Relu", [](Node& node) { return relu(node.input(0)); });
  table.add("Selu", lower_selu);
  table.add("Shrink", lower_shrink);
  table.add("Sigmoid", applies(UnaryKind::sigmoid));
  table.add("Softplus", applies(UnaryKind::softplus));
  table.add("Softsign", [](Node& node) { return softsign(node.input(0)); });
  table.add("SwiGLU", [](Node& node) { return lower_swish(node) * node.input(1); });
  table.add("Swish", lower_swish);
  table.add("Tanh", applies(UnaryKind::tanh));
  table.add("ThresholdedRelu", lower_thresholded_relu);
}

}  // namespace

void add_elementwise(OperatorTable& table) {
  add_arithmetic(table);
  add_logic(table);
  add_activations(table);
  table.add("BitCast", lower_bit_cast);
  table.add("Cast", [](Node& node) { return cast_input(node, to_dtype(node.get<int64_t>("to"))); });
  table.add("CastLike", [](Node& node) { return cast_input(node, node.exact_input(1).dtype()); });
  table.add("Dropout", lower_dropout);
  table.add("Identity", [](Node& node) { return Lowered::exactly({node.traced(0)}); });
}

}  // namespace tercel::onnx
