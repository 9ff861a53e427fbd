#include "formats/onnx/proto.h"

#include <algorithm>

#include "formats/fields.h"
#include "formats/limits.h"
#include "formats/onnx/order.h"
#include "tercel/network.h"

// The numbers in the switches are the field numbers of onnx.proto.

namespace tercel::onnx {
namespace {

std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

template <class T>
void append(std::vector<T>& list, std::type_identity_t<T> item, GraphSize& size) {
  size.add(sizeof item);
  list.push_back(std::move(item));
}

void append_integers(std::vector<int64_t>& list, Fields& field, GraphSize& size) {
  const std::string_view varints = field.varints();
  size.add(varints.size() * sizeof(int64_t));
  Fields::unpack(varints, list);
}

void append_floats(std::vector<double>& list, Fields& field, GraphSize& size) {
  const size_t before = list.size();
  field.append_reals<float>(list);
  size.add((list.size() - before) * sizeof(double));
}

/// Counting first refuses too many before any is parsed, and spares the list from growing.
void reserve_nodes(std::string_view message, std::uint32_t number, GraphProto& graph, GraphSize& size) {
  size_t count = 0;
  for (Fields field(message); field.next(); field.skip()) count += field.number() == number ? 1 : 0;
  size.add_nodes(count);
  graph.nodes.reserve(count);
}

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

TensorProto parse_tensor(std::string_view message, GraphSize& size) {
  TensorProto tensor{.encoded = message};
  size.add(sizeof tensor);
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: append_integers(tensor.dims, field, size); break;
      case 2: tensor.data_type = field.integer(); break;
      case 4: add_reals<float>(field, tensor); break;
      case 5:
      case 7:
      case 11: tensor.varints.push_back(field.varints()); break;
      case 8: tensor.name = field.bytes(); break;
      case 9: tensor.bytes = field.bytes(); break;
      case 10: add_reals<double>(field, tensor); break;
      case 13: append(tensor.external_data, parse_text_pair(field.bytes()), size); break;
      case 14: tensor.is_external = field.integer() != 0; break;
      default: field.skip();
    }
  }
  return tensor;
}

SparseTensorProto parse_sparse_tensor(std::string_view message, GraphSize& size) {
  SparseTensorProto tensor;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: tensor.values = parse_tensor(field.bytes(), size); break;
      case 2: tensor.indices = parse_tensor(field.bytes(), size); break;
      case 3: append_integers(tensor.dims, field, size); break;
      default: field.skip();
    }
  }
  return tensor;
}

void parse_dimension(std::string_view message, GraphSize& size, ValueInfoProto& info) {
  int64_t length = kDynamic;
  std::string_view symbol;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: length = field.integer(); break;
      case 2: symbol = field.bytes(); break;
      default: field.skip();
    }
  }
  const bool is_open = length < 0 || (length == 0 && !symbol.empty());
  append(*info.dims, is_open ? kDynamic : length, size);
  append(info.symbols, is_open ? symbol : "", size);
}

void parse_shape(std::string_view message, GraphSize& size, ValueInfoProto& info) {
  info.dims.emplace();
  info.symbols.clear();
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: parse_dimension(field.bytes(), size, info); break;
      default: field.skip();
    }
  }
}

void parse_tensor_type(std::string_view message, GraphSize& size, ValueInfoProto& info) {
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: info.data_type = field.integer(); break;
      case 2: parse_shape(field.bytes(), size, info); break;
      default: field.skip();
    }
  }
}

void parse_type(std::string_view message, GraphSize& size, ValueInfoProto& info) {
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1:
      case 8: parse_tensor_type(field.bytes(), size, info); break;
      case 4:
      case 5:
      case 7:
      case 9: info.is_tensor = false; [[fallthrough]];
      default: field.skip();
    }
  }
}

ValueInfoProto parse_value_info(std::string_view message, GraphSize& size) {
  ValueInfoProto info{.encoded = message};
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: info.name = field.bytes(); break;
      case 2: parse_type(field.bytes(), size, info); break;
      default: field.skip();
    }
  }
  return info;
}

GraphProto parse_graph(std::string_view message, GraphSize& size, int depth);

/// The attribute's value as a `T`, which starts empty.
template <class T>
T& held_as(AttributeProto& attribute) {
  T* held = std::get_if<T>(&attribute.value);
  return held ? *held : attribute.value.emplace<T>();
}

AttributeProto parse_attribute(std::string_view message, GraphSize& size, int depth) {
  AttributeProto attribute{.encoded = message};
  int64_t type = 0;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: attribute.name = field.bytes(); break;
      case 2: attribute.value = double{field.real<float>()}; break;
      case 3: attribute.value = field.integer(); break;
      case 4: attribute.value = field.bytes(); break;
      case 5: attribute.value = std::make_shared<TensorProto>(parse_tensor(field.bytes(), size)); break;
      case 6: attribute.value = std::make_shared<GraphProto>(parse_graph(field.bytes(), size, depth + 1)); break;
      case 7: append_floats(held_as<std::vector<double>>(attribute), field, size); break;
      case 8: append_integers(held_as<std::vector<int64_t>>(attribute), field, size); break;
      case 9: append(held_as<Names>(attribute), field.bytes(), size); break;
      case 20: type = field.integer(); break;
      case 21: attribute.reference = field.bytes(); break;
      case 22: attribute.value = std::make_shared<SparseTensorProto>(parse_sparse_tensor(field.bytes(), size)); break;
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

NodeProto parse_node(std::string_view message, GraphSize& size, int depth) {
  NodeProto node;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: append(node.inputs, field.bytes(), size); break;
      case 2: append(node.outputs, field.bytes(), size); break;
      case 3: node.name = field.bytes(); break;
      case 4: node.op = field.bytes(); break;
      case 5: append(node.attributes, parse_attribute(field.bytes(), size, depth), size); break;
      case 7: node.domain = canonical_domain(field.bytes()); break;
      case 8: node.overload = field.bytes(); break;
      default: field.skip();
    }
  }
  require_well_formed(!node.op.empty(), "the model is damaged: a node has no operator");
  if (node.name.empty()) {
    const auto output = std::ranges::find_if_not(node.outputs, &std::string_view::empty);
    node.name = output != node.outputs.end() ? *output : node.op;
  }
  return node;
}

GraphProto parse_graph(std::string_view message, GraphSize& size, int depth) {
  if (depth > kMaxNesting) fail(ErrorCode::unsupported, "subgraphs nest more than {} deep", kMaxNesting);
  GraphProto graph;
  size.add(sizeof graph);
  reserve_nodes(message, 1, graph, size);
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: graph.nodes.push_back(parse_node(field.bytes(), size, depth)); break;
      case 2: graph.name = field.bytes(); break;
      case 5: append(graph.initializers, parse_tensor(field.bytes(), size), size); break;
      case 10: graph.description = field.bytes_or_skip(); break;
      case 11: append(graph.inputs, parse_value_info(field.bytes(), size), size); break;
      case 12: append(graph.outputs, parse_value_info(field.bytes(), size), size); break;
      case 13: append(graph.value_infos, field.bytes_or_skip(), size); break;
      case 15: append(graph.sparse_initializers, parse_sparse_tensor(field.bytes(), size), size); break;
      default: field.skip();
    }
  }
  order_nodes(graph);
  return graph;
}

FunctionProto parse_function(std::string_view message, GraphSize& size) {
  FunctionProto function{.encoded = message};
  reserve_nodes(message, 7, function.body, size);
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case 1: function.name = field.bytes(); break;
      case 4: append(function.body.inputs, {.name = field.bytes()}, size); break;
      case 5: append(function.body.outputs, {.name = field.bytes()}, size); break;
      case 7: function.body.nodes.push_back(parse_node(field.bytes(), size, 0)); break;
      case 9: append(function.operator_sets, parse_operator_set(field.bytes()), size); break;
      case 10: function.domain = canonical_domain(field.bytes()); break;
      case 11: append(function.defaults, parse_attribute(field.bytes(), size, 0), size); break;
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

std::vector<ValueInfoProto> inner_values_of(const GraphProto& graph) {
  std::vector<ValueInfoProto> values;
  GraphSize size;
  for (const std::string_view message : graph.value_infos) {
    try {
      append(values, parse_value_info(message, size), size);
    } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch): it was only a hint.
    }
  }
  return values;
}

ModelProto parse_model(std::string_view bytes) {
  ModelProto model;
  GraphSize size;
  bool has_graph = false;
  ErrorReason reason = starts_like_a_model(bytes) ? ErrorReason::damaged_file : ErrorReason::not_a_model;
  try {
    for (Fields field(bytes); field.next();) {
      has_graph |= field.number() == 7;
      switch (field.number()) {
        case 1: model.ir_version = field.integer(); break;
        case 2: model.producer = field.bytes_or_skip(); break;
        case 4: model.domain = field.bytes_or_skip(); break;
        case 5: model.version = field.integer_or_skip(); break;
        case 6: model.description = field.bytes_or_skip(); break;
        case 7: model.graph = parse_graph(field.bytes(), size, 0); break;
        case 8: append(model.operator_sets, parse_operator_set(field.bytes()), size); break;
        case 14: append(model.metadata, parse_text_pair(field.bytes()), size); break;
        case 25: append(model.functions, parse_function(field.bytes(), size), size); break;
        default: field.skip();
      }
    }
    // Operator sets came with IR version 3. They follow the graph, so a file that lacks them was cut there.
    if (has_graph && (model.ir_version < 3 || !model.operator_sets.empty())) return model;
    if (has_graph) reason = ErrorReason::other;  // What there is of it parses.
  } catch (const protozero::exception&) {        // NOLINT(bugprone-empty-catch): reported below, like a missing part.
  }
  fail(ErrorCode::invalid_model, reason, "{}",
       starts_like_a_model(bytes) ? "the ONNX model is truncated or damaged" : "this is not an ONNX model");
}

}  // namespace tercel::onnx
