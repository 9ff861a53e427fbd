#include "formats/onnx/write.h"

#include <protozero/pbf_writer.hpp>

// The numbers are the field numbers of onnx.proto.

namespace tercel::onnx {
namespace {

using protozero::pbf_writer;

void add_text(pbf_writer& message, std::uint32_t number, std::string_view text) {
  message.add_bytes(number, text.data(), text.size());
}

void add_unless_empty(pbf_writer& message, std::uint32_t number, std::string_view text) {
  if (!text.empty()) add_text(message, number, text);
}

void add_tensor(pbf_writer& parent, std::uint32_t number, const TensorProto& tensor) {
  if (!tensor.encoded.empty()) return add_text(parent, number, tensor.encoded);
  pbf_writer message(parent, number);
  for (const int64_t dim : tensor.dims) message.add_int64(1, dim);
  message.add_int64(2, tensor.data_type);
  add_unless_empty(message, 8, tensor.name);
  add_text(message, 9, tensor.bytes);
}

/// One that was made has no shape.
void add_value_info(pbf_writer& parent, std::uint32_t number, const ValueInfoProto& info) {
  if (!info.encoded.empty()) return add_text(parent, number, info.encoded);
  pbf_writer message(parent, number);
  add_text(message, 1, info.name);
  pbf_writer type(message, 2);
  pbf_writer(type, 1).add_int64(1, info.data_type);
}

void write_graph(const GraphProto& graph, pbf_writer message);

/// Field 20 is the `AttributeType`.
void add_attribute(pbf_writer& node, const AttributeProto& attribute) {
  const auto* tensor = std::get_if<std::shared_ptr<TensorProto>>(&attribute.value);
  if (!attribute.encoded.empty() && tensor == nullptr && attribute.graph() == nullptr)
    return add_text(node, 5, attribute.encoded);
  pbf_writer message(node, 5);
  add_text(message, 1, attribute.name);
  if (tensor != nullptr) {
    add_tensor(message, 5, **tensor);
    message.add_enum(20, 4);
  } else if (const GraphProto* graph = attribute.graph()) {
    write_graph(*graph, {message, 6});
    message.add_enum(20, 5);
  } else if (const auto* text = std::get_if<std::string_view>(&attribute.value)) {
    add_text(message, 4, *text);
    message.add_enum(20, 3);
  } else {
    message.add_int64(3, std::get<int64_t>(attribute.value));
    message.add_enum(20, 2);
  }
}

void write_node(const NodeProto& node, pbf_writer message) {
  for (const std::string_view name : node.inputs) add_text(message, 1, name);
  for (const std::string_view name : node.outputs) add_text(message, 2, name);
  // A node that has no name goes by its output's.
  if (node.outputs.empty() || node.name != node.outputs[0]) add_unless_empty(message, 3, node.name);
  add_text(message, 4, node.op);
  for (const AttributeProto& attribute : node.attributes) add_attribute(message, attribute);
  add_unless_empty(message, 7, node.domain);
  add_unless_empty(message, 8, node.overload);
}

void write_graph(const GraphProto& graph, pbf_writer message) {
  for (const NodeProto& node : graph.nodes) write_node(node, {message, 1});
  add_text(message, 2, graph.name.empty() ? "graph" : graph.name);
  for (const TensorProto& tensor : graph.initializers) add_tensor(message, 5, tensor);
  add_unless_empty(message, 10, graph.description);
  for (const ValueInfoProto& info : graph.inputs) add_value_info(message, 11, info);
  for (const ValueInfoProto& info : graph.outputs) add_value_info(message, 12, info);
  for (const std::string_view info : graph.value_infos) add_text(message, 13, info);
  for (const SparseTensorProto& tensor : graph.sparse_initializers) {
    pbf_writer sparse(message, 15);
    add_tensor(sparse, 1, tensor.values);
    add_tensor(sparse, 2, tensor.indices);
    for (const int64_t dim : tensor.dims) sparse.add_int64(3, dim);
  }
}

}  // namespace

std::string write_model(const ModelProto& model) {
  // Growing would need room for the weights twice over.
  size_t weights = 0;
  for (const TensorProto& tensor : model.graph.initializers)
    weights += std::max(tensor.encoded.size(), tensor.bytes.size());
  std::string bytes;
  bytes.reserve(weights + weights / 16);
  pbf_writer message(bytes);
  message.add_int64(1, model.ir_version);
  add_unless_empty(message, 2, model.producer);
  add_unless_empty(message, 4, model.domain);
  if (model.version) message.add_int64(5, *model.version);
  add_unless_empty(message, 6, model.description);
  write_graph(model.graph, {message, 7});
  for (const OperatorSet& set : model.operator_sets) {
    pbf_writer entry(message, 8);
    add_text(entry, 1, set.domain);
    entry.add_int64(2, set.version);
  }
  for (const auto& [key, text] : model.metadata) {
    pbf_writer entry(message, 14);
    add_text(entry, 1, key);
    add_text(entry, 2, text);
  }
  for (const FunctionProto& function : model.functions) add_text(message, 25, function.encoded);
  return bytes;
}

}  // namespace tercel::onnx
