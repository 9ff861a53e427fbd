#include "formats/onnx/widen.h"

#include "base/elements.h"
#include "formats/file.h"
#include "formats/onnx/operators.h"

namespace tercel::onnx {
namespace {

bool names_half(int64_t data_type) {
  const std::optional<DType> dtype = find_dtype(data_type);
  return dtype && is_half(*dtype);
}

Tensor as_f32(const TensorProto& tensor) {
  const Buffer bits = tensor.bytes.empty() ? converted(to_tensor(integers_of(tensor)), DType::u16).buffer()
                                           : copy_of(std::as_bytes(std::span(tensor.bytes)));
  return converted({to_dtype(tensor.data_type), to_dims(tensor.dims), bits}, DType::f32);
}

void widen_inside(Document& document, GraphProto& graph) {
  const int64_t f32 = data_type_of(DType::f32);
  for_each_tensor(graph, [&](TensorProto& tensor) {
    if (names_half(tensor.data_type)) tensor = document.keep(as_f32(tensor), tensor.name);
  });
  for (NodeProto& node : graph.nodes) {
    for (AttributeProto& attribute : node.attributes) {
      const auto* type = std::get_if<int64_t>(&attribute.value);
      const bool names_type = node.domain.empty() && (attribute.name == "to" || attribute.name == "dtype");
      if (names_type && type != nullptr && names_half(*type)) attribute = {.name = attribute.name, .value = f32};
    }
  }
  const auto declares_half = [](const ValueInfoProto& info) { return names_half(info.data_type); };
  if (std::ranges::any_of(inner_values_of(graph), declares_half)) graph.value_infos.clear();
  if (&graph == &document.graph()) return;
  for (auto* ports : {&graph.inputs, &graph.outputs}) {
    for (ValueInfoProto& port : *ports) {
      if (declares_half(port)) port = {.name = port.name, .data_type = f32};
    }
  }
}

NodeProto cast_node(std::string_view from, std::string_view to, int64_t data_type) {
  return {.op = "Cast", .inputs = {from}, .outputs = {to}, .attributes = {{.name = "to", .value = data_type}}};
}

}  // namespace

void widen_halves(Document& document) {
  GraphProto& main = document.graph();
  // Each port of half precision gets a twin in f32, which takes its place inside.
  std::unordered_map<std::string_view, std::string_view> twins;
  for (const auto* ports : {&main.inputs, &main.outputs}) {
    for (const ValueInfoProto& port : *ports) {
      if (names_half(port.data_type)) twins.try_emplace(port.name, document.new_name());
    }
  }
  const auto rename = [&](std::string_view& name) {
    if (twins.contains(name)) name = twins.at(name);
  };
  for_each_graph(main, [&](GraphProto& graph) {
    widen_inside(document, graph);
    std::ranges::for_each(graph.outer_names, rename);
    for (NodeProto& node : graph.nodes)
      std::ranges::for_each(node.inputs, rename), std::ranges::for_each(node.outputs, rename);
  });
  for (const ValueInfoProto& port : main.outputs) {
    const bool is_input = std::ranges::count(main.inputs, port.name, &ValueInfoProto::name) > 0;
    if (twins.contains(port.name) && !is_input)
      main.nodes.push_back(cast_node(twins.at(port.name), port.name, port.data_type));
  }
  for (const ValueInfoProto& port : main.inputs) {
    if (twins.contains(port.name))
      main.nodes.insert(main.nodes.begin(), cast_node(port.name, twins.at(port.name), data_type_of(DType::f32)));
  }
}

}  // namespace tercel::onnx
