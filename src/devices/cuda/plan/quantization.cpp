#include "devices/cuda/plan/quantization.h"

#include <set>

#include "passes/rewrite.h"

namespace tercel::cuda {
namespace {

class QuantizationInFloats {
 public:
  Value operator()(const Site& site) {
    const Value& y = site.value;
    const Value& x = y.operand(0);
    if (const auto* op = y.as<Quantize>()) {
      const Value steps = x / y.operand(1);
      const Value code = op->shifts_first ? unary(UnaryKind::round, steps + y.operand(2))
                                          : unary(UnaryKind::round, steps) + y.operand(2);
      const double lowest = op->to == DType::u8 ? 0 : -128;
      return narrowed(clamp(code, lowest, lowest + 255), op->to);
    }
    if (y.as<Dequantize>()) {
      const Value centred = widened(x) - y.operand(2);
      const bool is_whole = holds_integers(y) && centred.shape() == y.shape();
      return narrowed(is_whole ? centred : centred * cast(y.operand(1), DType::f32), y.dtype());
    }
    if (y.as<Lookup>()) return gather(y.operand(1), x, 0);
    if (y.as<Cast>() && y.dtype() == DType::f32) return before_narrowing(x, kMaxMoves);
    const bool is_product = y.as<Conv>() || (y.as<MatMul>() && before_narrowing(x, kMaxMoves));
    if (!is_product || y.dtype() != DType::i32) return {};
    std::vector<Value> operands;
    for (const Value& operand : y.operands()) operands.push_back(widened(operand));
    return narrowed(unary(UnaryKind::round, {y.op(), operands}), DType::i32);
  }

 private:
  /// How many moves of its elements a tensor is followed through, back to where it was narrowed.
  static constexpr int kMaxMoves = 8;

  /// `x` has whole numbers that `dtype` can hold.
  Value narrowed(const Value& x, DType dtype) {
    Value result = cast(x, dtype);
    if (dtype != DType::f32) lossless_.insert(result.fingerprint());
    return result;
  }

  Value before_narrowing(const Value& x, int moves) const {
    if (lossless_.contains(x.fingerprint())) return x.operand(0);
    if (moves == 0 || !only_picks_elements(x)) return {};
    const Value source = before_narrowing(x.operand(0), moves - 1);
    return source ? with_first_operand(x.op(), x, source) : Value();
  }

  Value widened(const Value& x) const {
    const Value source = before_narrowing(x, kMaxMoves);
    return source ? source : cast(x, DType::f32);
  }

  std::set<Fingerprint> lossless_;
};

}  // namespace

Graph expand_quantization(Graph graph) {
  if (!is_quantized(graph)) return graph;
  QuantizationInFloats expansion;
  return rewrite(std::move(graph), [&](const Site& site) { return expansion(site); });
}

}  // namespace tercel::cuda
