#include "formats/onnx/operators/delegate.h"

#include <numeric>

#include "formats/onnx/operators.h"

namespace tercel::onnx {
namespace {

struct ElementsOfNode final : ElementSource {
  explicit ElementsOfNode(Node& asked) : node(asked) {}
  Tensor elements_of(const Value& value) override { return node.elements_of(value); }

  Node& node;
};

std::vector<Value> lower_as(Node& node, SourceNode standard, const std::vector<Value>& inputs) {
  const auto found = operators().entries().find(standard.op);
  if (found == operators().entries().end() || !found->second.lower) {
    fail(ErrorCode::unsupported, "{} is not supported here", standard.op);
  }
  std::vector<Traced> edges;
  edges.reserve(inputs.size());
  for (const Value& value : inputs) edges.push_back(value ? Traced(value) : Traced());
  standard.inputs.resize(inputs.size());
  std::iota(standard.inputs.begin(), standard.inputs.end(), 0);

  ElementsOfNode elements(node);
  NodeLowering lowering(standard, edges, elements);
  const Lowered lowered = found->second.lower(lowering);
  std::vector<Value> outputs;
  for (const Traced& output : lowered.outputs) {
    const Value* value = std::get_if<Value>(&output);
    outputs.push_back(value ? *value : Value());
  }
  require(!outputs.empty() && outputs[0], "{} does not give a tensor", standard.op);
  return outputs;
}

}  // namespace

std::vector<Value> delegate_all(Node& node, std::string_view op, const std::vector<Value>& inputs,
                                Attributes attributes, int version) {
  const std::vector<EdgeId>& outputs = node.source().outputs;
  return lower_as(node,
                  {.op = std::string(op), .version = version, .outputs = outputs, .attributes = std::move(attributes)},
                  inputs);
}

Value delegate(Node& node, std::string_view op, const std::vector<Value>& inputs, Attributes attributes, int version) {
  return lower_as(node,
                  {.op = std::string(op), .version = version, .outputs = {0}, .attributes = std::move(attributes)},
                  inputs)[0];
}

}  // namespace tercel::onnx
