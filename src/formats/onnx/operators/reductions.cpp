// Operators that combine, rank or rescale elements along axes.

#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::onnx {
namespace {

using namespace compose;

using Reduction = Value (*)(const Value& x, const Dims& axes);

OperatorTable::Lower reduces(Reduction reduction) {
  return [reduction](Node& node) {
    const Value x = node.input(0);
    Dims axes = to_dims(attribute_or_input(node, "axes", 1));
    if (axes.rank() == 0 && !flag(node, "noop_with_empty_axes")) axes = all_axes(x.rank());
    const Value y = cast(reduction(x, axes), x.dtype());
    return flag(node, "keepdims", true) ? y : squeeze(y, axes);
  };
}

Value lower_arg_extreme(Node& node, bool largest) {
  const int64_t axis = node.get<int64_t>("axis", 0);
  const Value indices = arg_extreme(node.input(0), axis, largest, flag(node, "select_last_index"));
  return flag(node, "keepdims", true) ? indices : squeeze(indices, {axis});
}

Lowered lower_top_k(Node& node) {
  const Value x = node.input(0);
  const int axis = resolve_axis(node.get<int64_t>("axis", -1), x.rank());
  const int64_t count = node.has_input(1) ? node.integer(1) : node.get<int64_t>("k");
  const Value indices(TopK{axis, count, flag(node, "largest", true)}, {x});
  return {gather_elements(x, indices, axis), indices};
}

Value lower_running(Node& node, ReduceKind kind) {
  return running(kind, node.input(0), node.integer(1), flag(node, "exclusive"), flag(node, "reverse"));
}

Value hardmax(const Value& x, int64_t axis) {
  if (x.elements() == 0) return x;
  return cast(equal(arg_extreme(x, axis, true), positions_along(axis, x.rank(), x.dim(axis))), x.dtype());
}

/// Softmax and its kin. Before operator set 13, they took the axis and all that follow it as one.
OperatorTable::Lower rescales(Value (*along)(const Value& x, int64_t axis)) {
  return [along](Node& node) {
    const Value x = node.input(0);
    if (node.version() >= 13) return along(x, node.get<int64_t>("axis", -1));
    const int axis = resolve_axis(node.get<int64_t>("axis", x.rank() > 1 ? 1 : 0), x.rank());
    if (elements_between(x, axis + 1, x.rank()) == 1) return along(x, axis);
    return reshape(along(flatten(x, axis), 1), x.shape());
  };
}

/// Both losses, from log-probabilities [batch, classes, ...].
Value likelihood_loss(Node& node, const Value& scores) {
  Value labels = cast(node.input(1), DType::i64);
  Value counted = full(labels.shape(), 1, DType::boolean);
  if (node.has("ignore_index")) {
    const int64_t ignored = node.get<int64_t>("ignore_index");
    counted = not_equal(labels, reshape(integers({&ignored, 1}), {}));
    labels = masked(counted, labels);
  }
  const Value weights = masked(counted, node.has_input(2) ? gather(node.input(2), labels, 0) : scalar_like(1, scores));
  Value losses = masked(counted, -squeeze(gather_elements(scores, unsqueeze(labels, {1}), 1), {1})) * weights;

  enum class Total { mean, sum, none };
  const auto total =
      choice<Total>(node, "reduction", {{"mean", Total::mean}, {"sum", Total::sum}, {"none", Total::none}});
  if (total == Total::none) return losses;
  const auto sum_all = [](const Value& x) { return reshape(sum(x, all_axes(x.rank())), {}); };
  return total == Total::sum ? sum_all(losses) : sum_all(losses) / sum_all(weights);
}

Lowered lower_cross_entropy(Node& node) {
  const Value scores = log_softmax(node.input(0), 1);
  return {likelihood_loss(node, scores), scores};
}

}  // namespace

void add_reductions(OperatorTable& table) {
  table.add("ArgMax", [](Node& node) { return lower_arg_extreme(node, true); });
  table.add("ArgMin", [](Node& node) { return lower_arg_extreme(node, false); });
  table.add("CumProd", [](Node& node) { return lower_running(node, ReduceKind::product); });
  table.add("CumSum", [](Node& node) { return lower_running(node, ReduceKind::sum); });
  table.add("Hardmax", rescales(hardmax));
  table.add("LogCumSumExp",
            [](Node& node) { return running_log_sum_exp(node.input(0), node.get<int64_t>("axis", 0)); });
  table.add("LogSoftmax", rescales(log_softmax));
  table.add("NegativeLogLikelihoodLoss", [](Node& node) { return likelihood_loss(node, node.input(0)); });
  table.add("ReduceL1", reduces([](const Value& x, const Dims& axes) { return lp_norm(x, axes, 1); }));
  table.add("ReduceL2", reduces([](const Value& x, const Dims& axes) { return lp_norm(as_float(x), axes, 2); }));
  table.add("ReduceLogSum", reduces([](const Value& x, const Dims& axes) { return log(sum(as_float(x), axes)); }));
  table.add("ReduceLogSumExp",
            reduces([](const Value& x, const Dims& axes) { return log_sum_exp(as_float(x), axes); }));
  table.add("ReduceMax", reduces(reduced<ReduceKind::max>));
  table.add("ReduceMean", reduces(mean));
  table.add("ReduceMin", reduces(reduced<ReduceKind::min>));
  table.add("ReduceProd", reduces(reduced<ReduceKind::product>));
  table.add("ReduceSum", reduces(sum));
  table.add("ReduceSumSquare", reduces([](const Value& x, const Dims& axes) { return sum(x * x, axes); }));
  table.add("Softmax", rescales(softmax));
  table.add("SoftmaxCrossEntropyLoss", lower_cross_entropy);
  table.add("TopK", lower_top_k);
}

}  // namespace tercel::onnx
