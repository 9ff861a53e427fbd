#include "formats/onnx/proto.h"

#include <algorithm>

#include "formats/onnx/fields.h"
#include "formats/onnx/order.h"
#include "tercel/network.h"

// The numbers in the switches are the field numbers of onnx.proto.

namespace tercel::onnx {
namespace {

std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

TextPairs::value_type parse_text_pair(std::string_view message) {
  TextPairs::value_type pair;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: pair.first = field.bytes(); break;
      case 2: pair.second = field.bytes(); break;
      default: field.skip();
    }
  }
  return pair;
}

OperatorSet parse_operator_set(std::string_view message) {
  OperatorSet set;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: set.domain = canonical_domain(field.bytes()); break;
      case 2: set.version = field.integer(); break;
      default: field.skip();
    }
  }
  return set;
}

/// Floats that are packed in one piece, as they nearly always are, stay where they lie.
template <class Real>
void add_reals(Fields& field, TensorProto& tensor) {
  if (field.is_delimited() && tensor.bytes.empty() && tensor.reals.empty()) {
    tensor.bytes = field.bytes();
  } else {
    Fields::unpack<Real>(std::exchange(tensor.bytes, {}), tensor.reals);
    field.append_reals<Real>(tensor.reals);
  }
}

TensorProto parse_tensor(std::string_view message) {
  TensorProto tensor;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: field.append_integers(tensor.dims); break;
      case 2: tensor.data_type = field.integer(); break;
      case 4: add_reals<float>(field, tensor); break;
      case 5:
      case 7:
      case 11: tensor.varints.push_back(field.varints()); break;
      case 8: tensor.name = field.bytes(); break;
      case 9: tensor.bytes = field.bytes(); break;
      case 10: add_reals<double>(field, tensor); break;
      case 13: tensor.external_data.push_back(parse_text_pair(field.bytes())); break;
      case 14: tensor.is_external = field.integer() != 0; break;
      default: field.skip();
    }
  }
  return tensor;
}

SparseTensorProto parse_sparse_tensor(std::string_view message) {
  SparseTensorProto tensor;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: tensor.values = parse_tensor(field.bytes()); break;
      case 2: tensor.indices = parse_tensor(field.bytes()); break;
      case 3: field.append_integers(tensor.dims); break;
      default: field.skip();
    }
  }
  return tensor;
}

int64_t parse_dimension(std::string_view message) {
  int64_t size = kDynamic;
  bool has_symbol = false;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: size = field.integer(); break;
      case 2: has_symbol = !field.bytes().empty(); break;
      default: field.skip();
    }
  }
  return size < 0 || (size == 0 && has_symbol) ? kDynamic : size;
}

std::vector<int64_t> parse_shape(std::string_view message) {
  std::vector<int64_t> dims;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: dims.push_back(parse_dimension(field.bytes())); break;
      default: field.skip();
    }
  }
  return dims;
}

void parse_tensor_type(std::string_view message, ValueInfoProto& info) {
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: info.data_type = field.integer(); break;
      case 2: info.dims = parse_shape(field.bytes()); break;
      default: field.skip();
    }
  }
}

void parse_type(std::string_view message, ValueInfoProto& info) {
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1:
      case 8: parse_tensor_type(field.bytes(), info); break;
      case 4:
      case 5:
      case 7:
      case 9: info.is_tensor = false; [[fallthrough]];
      default: field.skip();
    }
  }
}

ValueInfoProto parse_value_info(std::string_view message) {
  ValueInfoProto info;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: info.name = field.bytes(); break;
      case 2: parse_type(field.bytes(), info); break;
      default: field.skip();
    }
  }
  return info;
}

GraphProto parse_graph(std::string_view message, int depth);

/// The attribute's value as a `T`, which starts empty.
template <class T>
T& held_as(AttributeProto& attribute) {
  T* held = std::get_if<T>(&attribute.value);
  return held ? *held : attribute.value.emplace<T>();
}

AttributeProto parse_attribute(std::string_view message, int depth) {
  AttributeProto attribute;
  int64_t type = 0;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: attribute.name = field.bytes(); break;
      case 2: attribute.value = double{field.real<float>()}; break;
      case 3: attribute.value = field.integer(); break;
      case 4: attribute.value = field.bytes(); break;
      case 5: attribute.value = std::make_shared<TensorProto>(parse_tensor(field.bytes())); break;
      case 6: attribute.value = std::make_shared<GraphProto>(parse_graph(field.bytes(), depth + 1)); break;
      case 7: field.append_reals<float>(held_as<std::vector<double>>(attribute)); break;
      case 8: field.append_integers(held_as<std::vector<int64_t>>(attribute)); break;
      case 9: held_as<Names>(attribute).push_back(field.bytes()); break;
      case 20: type = field.integer(); break;
      case 21: attribute.reference = field.bytes(); break;
      case 22: attribute.value = std::make_shared<SparseTensorProto>(parse_sparse_tensor(field.bytes())); break;
      default: field.skip();
    }
  }
  if (attribute.value.index() != 0) return attribute;
  // An empty list has no field, and some writers leave out zeros too. These numbers are `AttributeType`s.
  switch (type) {
    case 1: attribute.value.emplace<double>(); break;
    case 2: attribute.value.emplace<int64_t>(); break;
    case 3: attribute.value.emplace<std::string_view>(); break;
    case 6: attribute.value.emplace<std::vector<double>>(); break;
    case 7: attribute.value.emplace<std::vector<int64_t>>(); break;
    case 8: attribute.value.emplace<Names>(); break;
    default: break;
  }
  return attribute;
}

NodeProto parse_node(std::string_view message, int depth) {
  NodeProto node;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: node.inputs.push_back(field.bytes()); break;
      case 2: node.outputs.push_back(field.bytes()); break;
      case 3: node.name = field.bytes(); break;
      case 4: node.op = field.bytes(); break;
      case 5: node.attributes.push_back(parse_attribute(field.bytes(), depth)); break;
      case 7: node.domain = canonical_domain(field.bytes()); break;
      case 8: node.overload = field.bytes(); break;
      default: field.skip();
    }
  }
  require(!node.op.empty(), "the model is damaged: a node has no operator");
  if (node.name.empty()) {
    const auto output = std::ranges::find_if_not(node.outputs, &std::string_view::empty);
    node.name = output != node.outputs.end() ? *output : node.op;
  }
  return node;
}

GraphProto parse_graph(std::string_view message, int depth) {
  if (depth > kMaxNesting) fail(ErrorCode::unsupported, "subgraphs nest more than {} deep", kMaxNesting);
  GraphProto graph;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: graph.nodes.push_back(parse_node(field.bytes(), depth)); break;
      case 2: graph.name = field.bytes(); break;
      case 5: graph.initializers.push_back(parse_tensor(field.bytes())); break;
      case 11: graph.inputs.push_back(parse_value_info(field.bytes())); break;
      case 12: graph.outputs.push_back(parse_value_info(field.bytes())); break;
      case 15: graph.sparse_initializers.push_back(parse_sparse_tensor(field.bytes())); break;
      default: field.skip();
    }
  }
  order_nodes(graph);
  return graph;
}

FunctionProto parse_function(std::string_view message) {
  FunctionProto function;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: function.name = field.bytes(); break;
      case 4: function.body.inputs.push_back({.name = field.bytes()}); break;
      case 5: function.body.outputs.push_back({.name = field.bytes()}); break;
      case 7: function.body.nodes.push_back(parse_node(field.bytes(), 0)); break;
      case 9: function.operator_sets.push_back(parse_operator_set(field.bytes())); break;
      case 10: function.domain = canonical_domain(field.bytes()); break;
      case 11: function.defaults.push_back(parse_attribute(field.bytes(), 0)); break;
      case 13: function.overload = field.bytes(); break;
      default: field.skip();
    }
  }
  order_nodes(function.body);
  return function;
}

/// Files start with `ir_version`, a small number, because writers put fields in order.
bool starts_like_a_model(std::string_view bytes) { return bytes.size() >= 2 && bytes[0] == '\x08' && bytes[1] != 0; }

}  // namespace

std::vector<int64_t> integers_of(const TensorProto& tensor) {
  std::vector<int64_t> integers;
  try {
    for (const std::string_view run : tensor.varints) Fields::unpack(run, integers);
  } catch (const protozero::exception&) {
    fail(ErrorCode::invalid_model, "its elements are damaged");
  }
  return integers;
}

ModelProto parse_model(std::string_view bytes) {
  ModelProto model;
  bool has_graph = false;
  try {
    for (Fields field(bytes); field.next();) {
      has_graph |= field.number() == 7;
      switch (field.number()) {
        case 1: model.ir_version = field.integer(); break;
        case 7: model.graph = parse_graph(field.bytes(), 0); break;
        case 8: model.operator_sets.push_back(parse_operator_set(field.bytes())); break;
        case 14: model.metadata.push_back(parse_text_pair(field.bytes())); break;
        case 25: model.functions.push_back(parse_function(field.bytes())); break;
        default: field.skip();
      }
    }
    // Operator sets came with IR version 3. They follow the graph, so a file that lacks them was cut there.
    if (has_graph && (model.ir_version < 3 || !model.operator_sets.empty())) return model;
  } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch): reported below, like a missing part.
  }
  fail(ErrorCode::invalid_model, "{}",
       starts_like_a_model(bytes) ? "the ONNX model is truncated or damaged" : "this is not an ONNX model");
}

}  // namespace tercel::onnx
