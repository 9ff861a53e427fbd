#include "quantize/part.h"

#include <set>

#include "formats/onnx/operators.h"
#include "formats/onnx/write.h"
#include "tercel/memory_limit.h"

namespace tercel::quantize {
namespace {

Document part_of(Document document, const Names& outputs, const Tensors& given) {
  onnx::GraphProto& graph = document.graph();
  document.model().metadata.clear();
  graph.outputs.clear();
  for (const std::string_view name : std::set(outputs.begin(), outputs.end())) graph.outputs.push_back({name});
  std::erase_if(graph.inputs, [&](const auto& input) { return given.contains(std::string(input.name)); });
  for (const auto& [name, tensor] : given)
    graph.inputs.push_back({.name = name, .data_type = onnx::data_type_of(tensor.dtype())});
  onnx::drop_unneeded(graph);
  const GraphIndex index(graph);
  std::erase_if(graph.inputs,
                [&](const auto& input) { return index.readers(input.name).empty() && !index.is_exposed(input.name); });
  return document;
}

Network read_back(const Document& document, const ModelOptions& options) {
  const MemoryLimit limit(options.memory_limit);
  const std::string bytes = onnx::write_model(document.model());
  return Network::from_memory(std::as_bytes(std::span(bytes)), {}, options.operators);
}

}  // namespace

Model load(const Document& document, const ModelOptions& options) {
  return Model(read_back(document, options), options);
}

Part::Part(const Document& document, const Names& outputs, const ModelOptions& options, const Tensors& given)
    : model_(load(part_of(document, outputs, given), options)) {}

Tensors Part::operator()(const Tensors& inputs) const {
  Tensors needed;
  for (const Port& port : model_.inputs()) needed[port.name] = inputs.at(port.name);
  const std::vector<Tensor> results = model_.run(needed);
  Tensors named;
  for (size_t index = 0; index < results.size(); ++index) named[model_.outputs()[index].name] = results[index];
  return named;
}

Tensor constant_named(std::string_view name, const Document& document, const ModelOptions& options) {
  return Part(document, {name}, options)({}).begin()->second;
}

Shapes find_shapes(const Document& document, const Tensors& inputs, const ModelOptions& options) {
  const GraphIndex index(document.graph());
  Names tensors;
  for (const onnx::ValueInfoProto& input : document.graph().inputs) tensors.push_back(input.name);
  for (const NodeProto& node : index.nodes()) {
    const auto is_computed = [&](std::string_view name) {
      return !name.empty() && index.is_tensor(name) && !index.is_constant(name);
    };
    std::ranges::copy_if(node.outputs, std::back_inserter(tensors), is_computed);
  }

  Document asking = document;
  Names questions;
  for (const std::string_view name : tensors)
    asking.graph().nodes.push_back(
        {.op = "Shape", .inputs = {name}, .outputs = {questions.emplace_back(asking.new_name())}});
  const Tensors answers = Part(asking, questions, options)(inputs);
  Shapes shapes;
  for (size_t i = 0; i < tensors.size(); ++i)
    shapes[tensors[i]] = to_dims(answers.at(std::string(questions[i])).values<int64_t>());
  return shapes;
}

}  // namespace tercel::quantize
