// Reductions, and the normalisations that are built on them.

#include <cmath>

#include "formats/ir/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"
#include "lowering/compose/windows.h"

namespace tercel::ir {
namespace {

template <int kOrder>
Value norm(const Value& x, const Dims& axes) {
  return compose::lp_norm(x, axes, kOrder);
}

template <Value (*kReduce)(const Value&, const Dims&)>
Lowered reduction(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  Dims axes;
  for (const int64_t given : node.integers(1)) {
    const int axis = resolve_axis(given, std::max(x.rank(), 1));
    if (axis < x.rank() && !contains(axes, axis)) axes.push_back(axis);
  }
  const Value result = kReduce(x, axes);
  return data.flag("keep_dims") ? result : compose::squeeze(result, axes);
}

Lowered cumulative_sum(NodeLowering& node, Data data) {
  return compose::running(ReduceKind::sum, node.input(0), node.has_input(1) ? node.integer(1) : 0,
                          data.flag("exclusive"), data.flag("reverse"));
}

Lowered mean_variance_norm(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  Dims axes = node.has_input(1) ? dims_of(node, 1) : data.dims("reduction_axes");
  if (!node.has_input(1) && axes.rank() == 0) axes = compose::axes_from(data.flag("across_channels") ? 1 : 2, x.rank());
  if (!data.flag("normalize_variance")) return x - compose::mean(x, axes);
  if (data.choice<bool>("eps_mode", {{"inside_sqrt", true}, {"outside_sqrt", false}})) {
    return normalize(x, axes, data.number("eps"));
  }
  return compose::standardize(x, axes, data.number("eps"));
}

Lowered normalize_l2(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const auto guard = data.choice<BinaryKind>("eps_mode", {{"add", BinaryKind::add}, {"max", BinaryKind::max}});
  return x / sqrt(binary(guard, compose::sum(x * x, dims_of(node, 1)), scalar_like(data.number("eps"), x)));
}

Lowered global_response_norm(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  return x / sqrt(compose::sum(x * x, {1}) + data.number("bias"));
}

Lowered group_norm(NodeLowering& node, Data data) {
  const Value x = compose::group_norm(node.input(0), data.integer("num_groups"), data.number("epsilon"));
  return compose::scale_channels(x, node.input(1), node.input(2));
}

Lowered batch_norm(NodeLowering& node, Data data) {
  // Before opset 5, the scale and the bias came before the data.
  const bool data_first = node.input(0).rank() > 1;
  return compose::batch_norm(node.input(data_first ? 0 : 2), node.input(data_first ? 1 : 0),
                             node.input(data_first ? 2 : 1), node.input(3), node.input(4), data.number("epsilon"));
}

Lowered local_response_norm(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const Dims axes = compose::resolve_axes(dims_of(node, 1), x.rank());
  const int64_t size = data.integer("size");
  require(size >= 1, "size {} is out of range", size);
  const double factor = data.number("alpha") / std::pow(size, axes.rank());
  if (axes == Dims{1}) return compose::local_response_norm(x, size, factor, data.number("beta"), data.number("bias"));
  if (axes != compose::axes_from(2, x.rank())) fail(ErrorCode::unsupported, "axes {} are not supported", axes);
  const Value sums =
      compose::sum_pool(x * x, {.sizes = filled(axes.rank(), size), .auto_pad = compose::AutoPad::same_upper});
  return x / compose::power(sums * factor + data.number("bias"), scalar_like(data.number("beta"), x));
}

}  // namespace

void add_reductions(OperatorTable& table) {
  table.add("BatchNormInference", batch_norm);
  table.add("CumSum", cumulative_sum);
  table.add("GRN", global_response_norm);
  table.add("GroupNormalization", group_norm);
  table.add("LogSoftmax", [](NodeLowering& node, Data data) -> Lowered {
    return compose::log_softmax(node.input(0), data.integer("axis", 1));
  });
  table.add("LRN", local_response_norm);
  table.add("MVN", mean_variance_norm);
  table.add("NormalizeL2", normalize_l2);
  table.add("ReduceL1", reduction<norm<1>>);
  table.add("ReduceL2", reduction<norm<2>>);
  table.add("ReduceLogicalAnd", reduction<compose::reduced<ReduceKind::min>>);
  table.add("ReduceLogicalOr", reduction<compose::reduced<ReduceKind::max>>);
  table.add("ReduceMax", reduction<compose::reduced<ReduceKind::max>>);
  table.add("ReduceMean", reduction<compose::reduced<ReduceKind::mean>>);
  table.add("ReduceMin", reduction<compose::reduced<ReduceKind::min>>);
  table.add("ReduceProd", reduction<compose::reduced<ReduceKind::product>>);
  table.add("ReduceSum", reduction<compose::reduced<ReduceKind::sum>>);
  table.add("SoftMax",
            [](NodeLowering& node, Data data) -> Lowered { return softmax(node.input(0), data.integer("axis", 1)); });
}

}  // namespace tercel::ir
