// A model says: dequantise, compute in floats, quantise. These rules move each dequantisation on until it meets the
// next quantisation or a product, and then the floats between them need not be made.

#include "devices/cpu/plan/quantized.h"

#include <map>

#include "devices/cpu/layers/layers.h"
#include "devices/cpu/plan/coded_weights.h"
#include "passes/rewrite.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

/// No sum of this many products of centred codes can leave i32.
constexpr int64_t kMaxTerms = std::numeric_limits<std::int32_t>::max() / (255 * 255);

/// Every code in the order of its byte.
Value all_codes(DType dtype) { return cast(iota(256), dtype); }

// Layers take only u8. Signed codes are those plus 128, which is a flip of the top bit and commutes with every move.

Value flip_table(DType to) { return cast(iota(256) + 128, to); }

bool is_flip(const Value& y) {
  return y.as<Lookup>() && y.dtype() == DType::i8 && same(y.operand(1), flip_table(DType::i8));
}

Value as_signed(const Value& codes) { return {Lookup(), {codes, flip_table(DType::i8)}}; }

Value as_unsigned(const Value& codes) {
  return is_flip(codes) ? codes.operand(0) : Value(Lookup(), {codes, flip_table(DType::u8)});
}

/// Whether `y` is a `Quantize` or a `Dequantize` with one scale and one zero point.
bool is_per_tensor(const Value& y) {
  return y.operand(0).shape() == y.shape() && y.operand(1).elements() == 1 && y.operand(2).elements() == 1;
}

/// The operator and numbers of such a `y` on something else.
Value applied_to(const Value& y, const Value& x) {
  return {y.op(), {x, reshape(y.operand(1), {}), reshape(y.operand(2), {})}};
}

/// Follows element-wise steps back to the codes that they are a function of, and makes that function a table.
class Tabulation {
 public:
  /// With `through_tables`, it goes on past codes that are looked up themselves.
  explicit Tabulation(bool through_tables) : through_tables_(through_tables) {}

  /// No value if `y` depends on anything else.
  Value lookup_for(const Value& y) {
    const Value lazy = table_of(y, true);
    if (!lazy || source_.shape() != y.shape()) return {};
    const Value table = reference::fold(lazy);
    const std::span entries = table.as<Literal>()->tensor.values<std::uint8_t>();
    const bool is_identity = std::ranges::all_of(entries, [place = 0](int code) mutable { return code == place++; });
    return is_identity && source_.dtype() == y.dtype() ? source_ : Value(Lookup(), {source_, table});
  }

 private:
  static constexpr size_t kMaxSteps = 24;

  Value table_of(const Value& y, bool is_result = false) {
    if (y.is_constant()) return y.elements() == 1 ? reshape(y, {}) : Value();
    if (const auto known = tables_.find(y.fingerprint()); known != tables_.end()) return known->second;
    if (++steps_ > kMaxSteps) return {};
    if (y.as<Lookup>() && through_tables_) {
      const Value codes = table_of(y.operand(0));
      return codes ? with_first_operand(y.op(), y, codes) : Value();
    }
    if (is_code(y.dtype()) && !is_result) {
      if (source_ && !same(source_, y)) return {};
      source_ = y;
      return all_codes(y.dtype());
    }
    if (!is_elementwise(y)) return {};
    std::vector<Value> operands;
    for (const Value& operand : y.operands()) {
      if (!operands.emplace_back(table_of(operand))) return {};
    }
    return tables_[y.fingerprint()] = Value(y.op(), operands);
  }

  bool through_tables_;
  size_t steps_ = 0;
  Value source_;
  std::map<Fingerprint, Value> tables_;
};

/// `y` is a `Quantize` to u8.
Value simplified_quantize(const Value& y, bool shares_operand, int depth = 0) {
  constexpr int kMaxDepth = 6;
  if (y.is_constant() || !is_per_tensor(y)) return y;
  for (const bool through_tables : {false, true}) {
    if (Value lookup = Tabulation(through_tables).lookup_for(y)) return lookup;
  }
  const Value& x = y.operand(0);
  if (shares_operand || depth == kMaxDepth) return y;
  if (const auto* op = x.as<Concat>()) {
    std::vector<Value> parts;
    for (const Value& part : x.operands()) parts.push_back(simplified_quantize(applied_to(y, part), false, depth + 1));
    return concat(parts, op->axis);
  }
  // Before a move, it joins the layer that makes the operand, and there are fewer bytes to move. A slice that
  // only crops a border is such a move.
  if (!only_picks_elements(x) || (x.as<Slice>() && 4 * x.elements() < 3 * x.operand(0).elements())) return y;
  if (x.as<Pool>() && !(reference::scalar_value(y.operand(1)) > 0)) return y;
  return with_first_operand(x.op(), x, simplified_quantize(applied_to(y, x.operand(0)), false, depth + 1));
}

/// Whether `factors` is a constant with a positive number for each channel, as equalisation leaves.
bool scales_channels(const Value& factors, const Value& x) {
  if (!factors.is_constant() || factors.elements() < 2 || !contains(factors.shape(), factors.elements())) return false;
  const auto is_moderate = [](float factor) { return factor > 0x1p-30F && factor < 0x1p30F; };
  return factors.dtype() == DType::f32 && broadcast_shapes(x.shape(), factors.shape()) == x.shape() &&
         std::ranges::all_of(reference::evaluate(factors).values<float>(), is_moderate);
}

/// quantize(x * factors, scale) -> quantize(x, scale / factors), and dequantize(x, scale) * factors likewise.
Value absorb_factors(const Site& site) {
  const Value& y = site.value;
  const Value& x = y.operand(0);
  if (y.as<Quantize>() && is(x, BinaryKind::mul) && !site.shares_operand && scales_channels(x.operand(1), x.operand(0)))
    return {y.op(), {x.operand(0), y.operand(1) / x.operand(1), y.operand(2)}};
  if (is(y, BinaryKind::mul) && x.as<Dequantize>() && scales_channels(y.operand(1), x))
    return {x.op(), {x.operand(0), x.operand(1) * y.operand(1), x.operand(2)}};
  return {};
}

Value quantize_unsigned(const Site& site) {
  const Value& y = site.value;
  // A frame's bytes are whole numbers already.
  if (const auto* op = y.as<Cast>(); op != nullptr && op->nominal && y.dtype() == DType::u8)
    return {Quantize(), {y.operand(0), scalar(1, DType::f32), scalar(0, DType::f32)}};
  const auto* op = y.as<Quantize>();
  if (op == nullptr) return {};
  if (op->to == DType::u8) return simplified_quantize(y, site.shares_operand);
  const Value codes(Quantize{DType::u8, op->shifts_first}, {y.operand(0), y.operand(1), y.operand(2) + 128});
  return as_signed(simplified_quantize(codes, site.shares_operand));
}

Value dequantize_unsigned(const Site& site) {
  const Value& y = site.value;
  if (!y.as<Dequantize>() || y.operand(0).dtype() != DType::i8) return {};
  return {y.op(), {as_unsigned(y.operand(0)), y.operand(1), y.operand(2) + 128}};
}

/// move(dequantize(codes)) -> dequantize(move(codes)), and the same for a flip.
Value move_codes(const Site& site) {
  const Value& y = site.value;
  if (!only_picks_elements(y) && !y.as<Concat>()) return {};
  const Value& x = y.operand(0);
  if (const auto* op = y.as<Transpose>(); op != nullptr && x.as<Dequantize>() && !is_per_tensor(x)) {
    std::vector<Value> operands;
    for (const Value& operand : x.operands())
      operands.push_back(transpose(reshape(operand, with_rank(operand.shape(), y.rank())), op->order));
    return {x.op(), operands};
  }
  const bool is_dequantized = x.as<Dequantize>() && is_per_tensor(x);
  if (!is_dequantized && !is_flip(x)) return {};
  if (is_dequantized && y.as<Pool>() && !(reference::scalar_value(x.operand(1)) > 0)) return {};

  const auto equal_numbers = [](const Value& a, const Value& b) {
    return same(a, b) || (a.is_constant() && reference::scalar_value(a) == reference::scalar_value(b));
  };
  std::vector<Value> operands(y.operands().begin(), y.operands().end());
  for (Value& part : std::span(operands).first(y.as<Concat>() ? operands.size() : 1)) {
    const bool is_alike = is_dequantized ? part.as<Dequantize>() && is_per_tensor(part) &&
                                               part.operand(0).dtype() == x.operand(0).dtype() &&
                                               equal_numbers(part.operand(1), x.operand(1)) &&
                                               equal_numbers(part.operand(2), x.operand(2))
                                         : is_flip(part);
    if (!is_alike) return {};
    part = Value(part.operand(0));
  }
  const Value moved(y.op(), operands);
  return is_dequantized ? applied_to(x, moved) : as_signed(moved);
}

/// A zero point that is found as the model runs is whole if it comes from codes.
bool is_made_of_codes(const Value& zero) {
  if (zero.as<Reshape>()) return is_made_of_codes(zero.operand(0));
  if (number_in(zero, BinaryKind::add) == 128)
    return zero.operand(0).as<Cast>() && zero.operand(0).operand(0).dtype() == DType::i8;
  return zero.as<Cast>() && zero.operand(0).dtype() == DType::u8;
}

/// No value unless it is sure to be one of the codes.
Value whole_zero_point(const Value& zero) {
  if (zero.is_constant()) return whole_zero_points(zero, DType::u8, true);
  return is_made_of_codes(zero) ? zero : Value();
}

bool is_all(const Value& x, float number) {
  const auto equals = [&](float element) { return element == number; };
  return x.is_constant() && std::ranges::all_of(reference::evaluate(cast(x, DType::f32)).values<float>(), equals);
}

/// conv(dequantize(x), dequantize(w), bias) -> conv(x, w) * scale + bias.
Value convolve_codes(const Site& site) {
  const Value& y = site.value;
  if (!y.as<Conv>() || !y.operand(0).as<Dequantize>() || !y.operand(1).is_constant()) return {};
  const Value& x = y.operand(0);
  const Value& codes = x.operand(0);
  if (codes.type() != TensorType{DType::u8, x.shape()} || codes.elements() == 0) return {};
  const bool is_exact = y.dtype() == DType::i32;
  if (!is_exact && y.operand(1).elements() / y.dim(3) > kMaxTerms) return {};
  const bool has_channels_apart = suits_integer_depthwise(y);
  const auto listed = [&](const Value& parameter) {
    if (parameter.elements() == 1) return reshape(parameter, {});
    if (parameter.is_constant() && !has_channels_apart) {
      const Value first = reshape(slice(reshape(parameter, {parameter.elements()}), 0, 0, 1), {});
      return is_all(parameter, static_cast<float>(*reference::scalar_value(first))) ? first : Value();
    }
    return has_channels_apart && is_per_channel(parameter) ? reshape(parameter, {y.dim(3)}) : Value();
  };
  const Value scale = listed(x.operand(1));
  Value zero = listed(x.operand(2));
  if (!scale || !zero) return {};
  zero = whole_zero_point(zero);
  const std::optional<CodedWeights> weights = zero ? find_codes(y.operand(1)) : std::nullopt;
  if (!weights) return {};

  Value sums(y.op(), {codes, weights->codes, zero, weights->zero});
  const Value factor = cast(weights->scale, y.dtype()) * scale;
  if (is_exact && is_all(factor, 1) && is_all(y.operand(2), 0)) return sums;
  return cast(sums, y.dtype()) * factor + y.operand(2);
}

/// Parts with scales of their own cannot be in one sum, so each gets a convolution.
Value convolve_parts(const Site& site) {
  constexpr int64_t kFewestChannels = 16;
  const Value& y = site.value;
  const Value& x = y.operand(0);
  if (!y.as<Conv>() || y.as<Conv>()->groups > 1 || !x.as<Concat>() || x.as<Concat>()->axis != 3) return {};
  if (x.dim(3) < kFewestChannels * std::ssize(x.operands())) return {};
  Value total;
  int64_t first = 0;
  for (const Value& part : x.operands()) {
    const Value bias = total ? full({y.dim(3)}, 0, y.dtype()) : y.operand(2);
    const Value term = convolve_codes({Value(y.op(), {part, slice(y.operand(1), 1, first, part.dim(3)), bias})});
    if (!term) return {};
    total = total ? total + term : term;
    first += part.dim(3);
  }
  return total;
}

/// matmul(dequantize(a), dequantize(b)) -> matmul(a, b) * scale.
Value multiply_codes(const Site& site) {
  const Value& y = site.value;
  if (!y.as<MatMul>() || y.operand(0).elements() == 0) return {};
  if (y.dtype() != DType::i32 && y.operand(0).dim(-1) > kMaxTerms) return {};
  std::array<Value, 4> operands;
  for (const int side : {0, 1}) {
    const Value& x = y.operand(side);
    if (!x.as<Dequantize>() || !is_per_tensor(x) || x.operand(0).dtype() != DType::u8) return {};
    operands[side] = x.operand(0);
    operands[2 + side] = whole_zero_point(reshape(x.operand(2), {}));
    if (!operands[2 + side]) return {};
  }
  const Value sums = cast({MatMul(), operands}, y.dtype());
  const Value factor = reshape(y.operand(0).operand(1), {}) * reshape(y.operand(1).operand(1), {});
  return is_all(factor, 1) ? sums : sums * factor;
}

/// mean(dequantize(codes)) -> (sum(codes) / count - zero) * scale, and the same for a sum.
Value sum_codes(const Site& site) {
  const auto* op = site.value.as<Reduce>();
  const Value& x = site.value.operand(0);
  if (op == nullptr || (op->kind != ReduceKind::sum && op->kind != ReduceKind::mean) || !x.as<Dequantize>() ||
      x.dtype() != DType::f32 || x.operand(0).shape() != x.shape())
    return {};
  const auto is_constant_along_axes = [&](const Value& parameter) {
    const Shape shape = with_rank(parameter.shape(), x.rank());
    return std::ranges::all_of(op->axes, [&](int64_t axis) { return shape[static_cast<int>(axis)] == 1; });
  };
  if (!std::ranges::all_of(x.operands().subspan(1), is_constant_along_axes)) return {};
  const Value totals(Reduce{ReduceKind::sum, op->axes, true}, {x.operand(0)});
  if (find_layer(totals) == nullptr) return {};
  const double count = static_cast<double>(x.elements()) / totals.elements();
  const Value sum = (totals - x.operand(2) * count) * x.operand(1);
  return op->kind == ReduceKind::mean ? sum / count : sum;
}

Value join_lookups(const Site& site) {
  const Value& y = site.value;
  if (!y.as<Lookup>() || !y.operand(0).as<Lookup>() || site.shares_operand) return {};
  const Value& inner = y.operand(0);
  return {Lookup(), {inner.operand(0), with_first_operand(y.op(), y, inner.operand(1))}};
}

}  // namespace

Graph keep_codes(Graph graph) {
  if (!is_quantized(graph)) return graph;
  static constexpr Rule kRules[] = {absorb_factors, quantize_unsigned, dequantize_unsigned, move_codes,
                                    convolve_codes, convolve_parts,    multiply_codes,      sum_codes};
  // This needs to see which codes are still shared.
  static constexpr Rule kLast[] = {join_lookups};
  return rewrite(rewrite(std::move(graph), kRules), kLast);
}

}  // namespace tercel::cpu
