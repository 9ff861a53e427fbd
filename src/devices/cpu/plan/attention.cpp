#include "devices/cpu/plan/attention.h"

#include <cmath>

#include "graph/build.h"

namespace tercel::cpu {
namespace {

constexpr int kMostSteps = 6;

/// Exporters scale the queries, the keys or both, anywhere among the moves that split off the heads.
Value without_factors(const Value& x, double& scale, int steps = kMostSteps) {
  if (x.is_constant() || steps == 0) return x;
  if (const std::optional<double> factor = number_in(x, BinaryKind::mul); factor && x.shape() == x.operand(0).shape()) {
    scale *= *factor;
    return without_factors(x.operand(0), scale, steps - 1);
  }
  if (!x.as<Reshape>() && !x.as<Transpose>()) return x;
  const Value inner = without_factors(x.operand(0), scale, steps - 1);
  return inner == x.operand(0) ? x : Value(x.op(), {inner});
}

/// Passes over reshapes that only regroup the heads.
Value with_any_heads(const Value& x) {
  if (!x.as<Reshape>()) return x;
  const Value& inner = x.operand(0);
  const bool keeps_matrices = inner.rank() >= 2 && inner.dim(-1) == x.dim(-1) && inner.dim(-2) == x.dim(-2);
  return keeps_matrices ? with_any_heads(inner) : x;
}

/// `product * scale + mask`.
struct Scores {
  Value product;
  double scale = 1;
  Value mask;
};

/// Gives `term`, which broadcasts to `from`, in the regrouped `to`.
Value regrouped(const Value& term, const Shape& from, const Shape& to) {
  if (from == to) return term;
  const Shape own = with_rank(term.shape(), from.rank());
  const Shape matrix{own[-2], own[-1]};
  if (term.elements() == matrix.elements()) return reshape(term, matrix);
  return reshape(broadcast(term, joined(subrange(from, 0, from.rank() - 2), matrix)),
                 joined(subrange(to, 0, to.rank() - 2), matrix));
}

/// Matches a product that has been scaled and then masked. The mask that it returns broadcasts to `shape`.
std::optional<Scores> scores_in(const Value& given, const Shape& shape, int steps = kMostSteps) {
  const Value x = with_any_heads(given);
  if (x.is_constant() || x.elements() != shape.elements() || steps == 0) return std::nullopt;
  if (x.as<MatMul>()) return x.dtype() == DType::f32 ? std::optional(Scores{x}) : std::nullopt;
  for (const int side : {0, 1}) {
    std::optional<Scores> found = is(x, BinaryKind::add) ? scores_in(x.operand(side), shape, steps - 1) : std::nullopt;
    if (!found) continue;
    const Value mask = regrouped(x.operand(1 - side), x.shape(), shape);
    found->mask = found->mask ? found->mask + mask : mask;
    return found;
  }
  const std::optional<double> factor = number_in(x, BinaryKind::mul);
  const std::optional<double> divisor = number_in(x, BinaryKind::div);
  std::optional<Scores> found = factor || divisor ? scores_in(x.operand(0), shape, steps - 1) : std::nullopt;
  if (!found || found->mask) return std::nullopt;
  found->scale *= factor ? *factor : 1 / *divisor;
  return found;
}

/// How many steps lie between the second product and the first, or its mask.
int steps_to_scores(const Value& x) {
  return x.as<MatMul>() || is(x, BinaryKind::add) ? 1 : 1 + steps_to_scores(x.operand(0));
}

}  // namespace

Value form_attention(const Site& site) {
  // Each query takes a lane.
  constexpr int64_t kFewestQueries = 12;
  const Value& y = site.value;
  if (!y.as<MatMul>() || y.dtype() != DType::f32 || y.dim(-2) < kFewestQueries) return {};
  const Value shares = with_any_heads(y.operand(0));
  const Shape outer = with_dim(y.shape(), -1, shares.dim(-1));
  if (!shares.as<Softmax>() || shares.as<Softmax>()->axis != shares.rank() - 1) return {};
  // The heads are grouped as the mask has them, since regrouping a mask would write it out for each head.
  const Value masked = with_any_heads(shares.operand(0));
  const Shape shape = is(masked, BinaryKind::add) && masked.elements() == outer.elements() ? masked.shape() : outer;
  std::optional<Scores> scores = scores_in(masked, shape);
  if (!scores || scores->product.operand(0).elements() == 0 || site.private_depth < steps_to_scores(y.operand(0)))
    return {};

  std::vector<Value> operands;
  for (const Value& factor : scores->product.operands())
    operands.push_back(regrouped(without_factors(factor, scores->scale), scores->product.shape(), shape));
  operands.push_back(regrouped(y.operand(1), outer, shape));
  if (scores->mask) operands.push_back(scores->mask);
  if (!std::isnormal(static_cast<float>(scores->scale))) return {};
  return reshape({Attention{scores->scale}, operands}, y.shape());
}

}  // namespace tercel::cpu
