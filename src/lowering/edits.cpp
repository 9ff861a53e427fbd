#include "lowering/edits.h"

#include <algorithm>
#include <cmath>

#include "lowering/lowering.h"

namespace tercel {
namespace {

/// Bits, the sign's apart.
int magnitude_bits(DType dtype) { return static_cast<int>(8 * size_of(dtype)) - (is_unsigned(dtype) ? 0 : 1); }

/// Integers, within the range of the integer type `to`.
Value saturated(Value x, DType to) {
  const int bits = magnitude_bits(to);
  const auto limit = [&](int64_t value) { return cast(reshape(integers(std::array{value}), {}), x.dtype()); };
  const bool narrows = bits < magnitude_bits(x.dtype());
  const int64_t largest = narrows ? INT64_MAX >> (63 - bits) : 0;
  if (narrows) x = minimum(x, limit(largest));
  if (!is_unsigned(x.dtype()) && (narrows || is_unsigned(to)))
    x = maximum(x, limit(is_unsigned(to) ? 0 : -largest - 1));
  return x;
}

Value with_type(const Value& x, DType to, bool wraps) {
  if (!is_integer(to) || x.dtype() == DType::boolean) return cast(x, to);
  if (is_integer(x.dtype())) return cast(wraps ? x : saturated(x, to), to);
  // A cast from a float saturates, and one from an integer wraps.
  if (!wraps) return cast(unary(UnaryKind::round, x), to);
  return cast(size_of(to) == 8 ? x : cast(x, size_of(to) == 4 ? DType::i64 : DType::i32), to);
}

Lowered lower_conversion(NodeLowering& node) {
  const auto to = static_cast<DType>(node.get<int64_t>("to"));
  const double subtract = node.get<double>("subtract");
  const double divide = node.get<double>("divide");
  const Dims order = to_dims(node.get<std::vector<int64_t>>("order"));
  const auto reordered = [&](const Value& x) { return order.rank() == 0 ? x : transpose(x, order); };

  Value x = node.input(0);
  // Only f32 has tuned kernels, and only there does a transpose cancel with the model's own.
  const bool reorders_first = x.dtype() == DType::f32;
  if (reorders_first) x = reordered(x);
  if (!is_float(x.dtype()) && (subtract != 0 || divide != 1)) x = cast(x, to == DType::f64 ? to : DType::f32);
  if (subtract != 0) x = x - subtract;
  if (divide != 1) x = x / divide;
  x = with_type(x, is_half(to) ? DType::f32 : to, node.get<int64_t>("wraps") != 0);
  if (!reorders_first) x = reordered(x);
  return Lowered::exactly({narrowed(x, to)});
}

SourceNode conversion_node(const Port& port, const Conversion& conversion, DType to, const Dims& order) {
  static const SourceOperator meaning{lower_conversion};
  SourceNode node{.name = port.name + "/convert", .op = "Conversion", .meaning = &meaning};
  node.attributes = {{"to", static_cast<int64_t>(to)},
                     {"order", std::vector(order.begin(), order.end())},
                     {"subtract", conversion.subtract},
                     {"divide", conversion.divide},
                     {"wraps", int64_t{conversion.wraps}}};
  return node;
}

/// Checks the conversion, and returns whether it changes anything.
bool changes(const Port& port, const Conversion& conversion) {
  const Dims& order = conversion.order;
  const Dims axes = all_axes(port.shape ? port.shape->rank() : order.rank());
  require_argument(order.rank() == 0 || is_axis_order(order, axes.rank()),
                   "{} is not an order of the axes of '{}', which is {}", order, port.name, describe(port));
  require_argument(std::isfinite(conversion.subtract) && std::isfinite(conversion.divide) && conversion.divide != 0,
                   "cannot subtract {} from '{}' and divide it by {}", conversion.subtract, port.name,
                   conversion.divide);
  require_argument(conversion.dtype <= DType::f64, "the type for '{}' is not one of DType's", port.name);
  return conversion.dtype.value_or(port.dtype) != port.dtype || (order.rank() != 0 && order != axes) ||
         conversion.subtract != 0 || conversion.divide != 1;
}

void show_converted(Port& port, const Conversion& conversion) {
  port.dtype = conversion.dtype.value_or(port.dtype);
  if (!port.shape || port.shape->rank() != conversion.order.rank()) return;
  port.shape = permuted(*port.shape, conversion.order);
  const std::vector<std::string> symbols = port.symbols;
  for (int axis = 0; axis < std::ssize(symbols); ++axis) port.symbols[axis] = symbols[conversion.order[axis]];
}

bool exists(const SourceGraph& graph, EdgeId edge) {
  const auto among = [&](const std::vector<EdgeId>& edges) { return std::ranges::count(edges, edge) > 0; };
  return graph.constants[edge].index() != 0 || among(graph.inputs) ||
         std::ranges::any_of(graph.nodes, among, &SourceNode::outputs);
}

}  // namespace

void append_edit(Edit edit, std::vector<Edit>& edits) {
  if (edit.kind == Edit::Kind::reshape && !edits.empty() && edits.back().kind == edit.kind) {
    for (PortEdit& earlier : edits.back().ports) {
      if (std::ranges::count(edit.ports, earlier.name, &PortEdit::name) == 0) edit.ports.push_back(std::move(earlier));
    }
    edits.pop_back();
  }
  edits.push_back(std::move(edit));
}

Port reshaped(Port port, const Shape& shape) {
  port.shape = shape;
  if (std::ssize(port.symbols) != shape.rank()) port.symbols.clear();
  for (int axis = 0; axis < std::ssize(port.symbols); ++axis) {
    if (shape[axis] != kDynamic) port.symbols[axis].clear();
  }
  return port;
}

void convert_input(SourceModel& model, size_t index, const Conversion& conversion, Port& port) {
  if (!changes(port, conversion)) return;
  SourceGraph& graph = model.graph;
  SourceNode node = conversion_node(port, conversion, port.dtype, inverted(conversion.order));
  node.outputs = {std::exchange(graph.inputs[index], graph.add_edge())};
  node.inputs = {graph.inputs[index]};
  graph.nodes.insert(graph.nodes.begin(), std::move(node));
  show_converted(port, conversion);
  show_converted(model.inputs[index], conversion);
}

void convert_output(SourceModel& model, size_t index, const Conversion& conversion, Port& port) {
  if (!changes(port, conversion)) return;
  SourceGraph& graph = model.graph;
  SourceNode node = conversion_node(port, conversion, conversion.dtype.value_or(port.dtype), conversion.order);
  node.inputs = {std::exchange(graph.outputs[index], graph.add_edge())};
  node.outputs = {graph.outputs[index]};
  graph.nodes.push_back(std::move(node));
  model.outputs[index].dtype = port.dtype;
  show_converted(port, conversion);
  show_converted(model.outputs[index], conversion);
}

void add_output(SourceModel& model, const std::string& tensor) {
  if (std::ranges::count(model.outputs, tensor, &Port::name) > 0) return;
  const auto found = std::ranges::find(model.tensor_names, tensor, &std::pair<std::string, EdgeId>::first);
  require_argument(found != model.tensor_names.end(), "there is no tensor '{}'", tensor);
  require_argument(exists(model.graph, found->second),
                   "tensor '{}' is gone: it was folded into a constant, or no output depends on it", tensor);
  model.graph.outputs.push_back(found->second);
  model.outputs.push_back({.name = tensor});
}

}  // namespace tercel
