#pragma once

// Writes small ONNX networks for tests. The numbers are ONNX's field numbers.

#include <optional>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "tercel/network.h"
#include "tercel/operators.h"

namespace tercel::toy {

enum Element { f32 = 1, u8 = 2, i64 = 7, boolean = 9 };

struct Port {
  std::string name;
  Element element = f32;
  std::optional<std::vector<int64_t>> dims = std::nullopt;
};

struct Node {
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string body = {};  ///< A `graph`, for a loop.
};

inline std::string graph(const std::vector<Port>& inputs, const std::vector<Node>& nodes,
                         const std::vector<Port>& outputs) {
  using protozero::pbf_writer;
  std::string bytes;
  pbf_writer writer(bytes);
  for (const Node& node : nodes) {
    pbf_writer fields(writer, 1);
    for (const std::string& name : node.inputs) fields.add_string(1, name);
    for (const std::string& name : node.outputs) fields.add_string(2, name);
    fields.add_string(4, node.op);
    if (node.body.empty()) continue;
    pbf_writer attribute(fields, 5);
    attribute.add_string(1, "body");
    attribute.add_message(6, node.body);
    attribute.add_int32(20, 5);
  }
  for (const auto& [field, ports] : {std::pair(11, inputs), std::pair(12, outputs)}) {
    for (const Port& port : ports) {
      pbf_writer fields(writer, field);
      fields.add_string(1, port.name);
      pbf_writer type(fields, 2);
      pbf_writer tensor(type, 1);
      tensor.add_int32(1, port.element);
      if (!port.dims) continue;
      pbf_writer shape(tensor, 2);
      for (const int64_t size : *port.dims) {
        pbf_writer dim(shape, 1);
        size == kDynamic ? dim.add_string(2, "n") : dim.add_int64(1, size);
      }
    }
  }
  return bytes;
}

/// An initializer of floats, to be appended to a `graph`.
inline std::string weight(const std::string& name, const Tensor& elements) {
  std::string tensor;
  protozero::pbf_writer fields(tensor);
  for (const int64_t size : elements.shape()) fields.add_int64(1, size);
  fields.add_int32(2, f32);
  fields.add_string(8, name);
  fields.add_bytes(9, reinterpret_cast<const char*>(elements.data()), elements.byte_size());
  std::string bytes;
  protozero::pbf_writer(bytes).add_message(5, tensor);
  return bytes;
}

inline std::string model(const std::string& graph) {
  std::string bytes;
  protozero::pbf_writer fields(bytes);
  fields.add_int64(1, 8);
  protozero::pbf_writer(fields, 8).add_int64(2, 13);
  fields.add_message(7, graph);
  return bytes;
}

inline Network network(const std::string& graph, const Operators& operators = {}) {
  const std::string bytes = model(graph);
  return Network::from_memory(std::as_bytes(std::span(bytes)), {}, operators);
}

}  // namespace tercel::toy
