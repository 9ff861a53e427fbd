#include "formats/onnx/upgrade.h"

#include <utility>

#include "base/elements.h"

namespace tercel::onnx {
namespace {

/// An attribute that became an input.
struct MovedAttribute {
  std::string_view op;
  std::string_view attribute;
  size_t input;
};

constexpr MovedAttribute kMovedAttributes[] = {
    {"Clip", "min", 1},       {"Clip", "max", 2},        {"Dropout", "ratio", 1}, {"Pad", "pads", 1},
    {"Pad", "value", 2},      {"ReduceSum", "axes", 1},  {"Slice", "starts", 1},  {"Slice", "ends", 2},
    {"Slice", "axes", 3},     {"Split", "split", 1},     {"Squeeze", "axes", 1},  {"TopK", "k", 1},
    {"Unsqueeze", "axes", 1}, {"Upsample", "scales", 1},
};

constexpr std::string_view kRetired[] = {"Affine", "Crop", "ParametricSoftplus", "ScaledTanh"};

std::optional<AttributeProto> take_attribute(NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &AttributeProto::name);
  if (found == node.attributes.end()) return std::nullopt;
  AttributeProto attribute = std::move(*found);
  node.attributes.erase(found);
  return attribute;
}

Tensor as_tensor(const AttributeProto& attribute) {
  if (const auto* real = std::get_if<double>(&attribute.value))
    return converted(to_tensor<double>({*real}, {}), DType::f32);
  if (const auto* reals = std::get_if<std::vector<double>>(&attribute.value))
    return converted(to_tensor(*reals), DType::f32);
  if (const auto* integer = std::get_if<int64_t>(&attribute.value)) return to_tensor<int64_t>({*integer});
  const auto* integers = std::get_if<std::vector<int64_t>>(&attribute.value);
  require(integers != nullptr, "attribute '{}' has the wrong type", attribute.name);
  return to_tensor(*integers);
}

class GraphUpgrade {
 public:
  GraphUpgrade(Document& document, GraphProto& graph, int64_t version, const Shapes& shapes)
      : document_(document), graph_(graph), version_(version), shapes_(shapes) {}

  void add(NodeProto node) {
    if (!node.domain.empty()) return graph_.nodes.push_back(std::move(node));
    if ((node.op == "Scan" && version_ < 9) || std::ranges::count(kRetired, node.op) > 0) {
      fail(ErrorCode::unsupported,
           "node '{}' ({}) has no form in operator set {}: export the model again with that or later", node.name,
           node.op, kPerChannelOperatorSet);
    }
    if (node.op == "ImageScaler") return add_image_scaler(node);
    if (node.op == "DynamicSlice") node.op = "Slice";
    for (const auto& [op, name, input] : kMovedAttributes) {
      const std::optional attribute = node.op == op ? take_attribute(node, name) : std::nullopt;
      if (!attribute) continue;
      node.inputs.resize(std::max(node.inputs.size(), input + 1));
      node.inputs[input] = document_.add_constant(as_tensor(*attribute), graph_);
    }
    if (node.op == "BatchNormalization") take_attribute(node, "spatial");
    if (node.op == "Scatter") node.op = "ScatterElements";
    if (node.op == "Upsample" || (node.op == "Resize" && version_ < 11)) make_resize(node);
    if (node.op == "Softmax" || node.op == "LogSoftmax" || node.op == "Hardmax") return add_softmax(node);
    graph_.nodes.push_back(std::move(node));
  }

 private:
  const Shape* shape_of(std::string_view name) const { return shapes_.contains(name) ? &shapes_.at(name) : nullptr; }

  void make_resize(NodeProto& node) const {
    const Shape* from = shape_of(node.inputs.at(0));
    const Shape* to = shape_of(node.outputs.at(0));
    const bool shrinks = from != nullptr && to != nullptr && to->elements() < from->elements();
    node.op = "Resize";
    node.inputs = {node.inputs.at(0), "", node.inputs.at(1)};
    const bool is_nearest = attribute_or<std::string_view>(node, "mode", "nearest") == "nearest";
    node.attributes = {{.name = "coordinate_transformation_mode", .value = "asymmetric"},
                       {.name = "mode", .value = is_nearest ? "nearest" : "linear"},
                       {.name = "nearest_mode", .value = shrinks ? "ceil" : "floor"}};
  }

  void add_image_scaler(const NodeProto& node) {
    const auto constant = [&](const std::vector<double>& numbers) {
      return document_.add_constant(converted(to_tensor(numbers, {std::ssize(numbers), 1, 1}), DType::f32), graph_);
    };
    const std::string_view scaled = document_.new_name();
    graph_.nodes.push_back({.op = "Mul",
                            .inputs = {node.inputs.at(0), constant({attribute_or<double>(node, "scale", 1)})},
                            .outputs = {scaled}});
    graph_.nodes.push_back({.op = "Add",
                            .inputs = {scaled, constant(attribute_or<std::vector<double>>(node, "bias", {0.0}))},
                            .outputs = node.outputs});
  }

  /// It used to take its axis and all that follow as one.
  void add_softmax(NodeProto node) {
    const Shape* known = shape_of(node.inputs.at(0));
    const int64_t axis = attribute_or<int64_t>(node, "axis", 1);
    node.attributes = {{.name = "axis", .value = int64_t{-1}}};
    if (axis == -1 || (known != nullptr && axis >= known->rank() - 1)) return graph_.nodes.push_back(std::move(node));
    const std::string_view x = std::exchange(node.inputs.at(0), document_.new_name());
    const std::string_view y = std::exchange(node.outputs.at(0), document_.new_name());
    const std::string_view shape = document_.new_name();
    graph_.nodes.push_back({.op = "Shape", .inputs = {x}, .outputs = {shape}});
    graph_.nodes.push_back(
        {.op = "Flatten", .inputs = {x}, .outputs = node.inputs, .attributes = {{.name = "axis", .value = axis}}});
    graph_.nodes.push_back(node);
    graph_.nodes.push_back({.op = "Reshape", .inputs = {node.outputs[0], shape}, .outputs = {y}});
  }

  Document& document_;
  GraphProto& graph_;
  int64_t version_;
  const Shapes& shapes_;
};

}  // namespace

bool upgrade(Document& document, const Shapes& shapes) {
  constexpr int64_t kOldest = 7;
  ModelProto& model = document.model();
  const auto standard = std::ranges::find(model.operator_sets, "", &OperatorSet::domain);
  const int64_t version = standard != model.operator_sets.end() ? standard->version : 1;
  if (version >= kPerChannelOperatorSet) return false;
  if (version < kOldest || !model.functions.empty()) {
    fail(ErrorCode::unsupported, "the model is of operator set {}: export it again with {} or later", version,
         kPerChannelOperatorSet);
  }
  for_each_graph(model.graph, [&](GraphProto& graph) {
    // A subgraph may use the same names for other tensors.
    const Shapes none;
    GraphUpgrade next(document, graph, version, &graph == &model.graph ? shapes : none);
    for (NodeProto& node : std::exchange(graph.nodes, {})) next.add(std::move(node));
  });
  for (OperatorSet& set : model.operator_sets) {
    if (set.domain.empty()) set.version = kPerChannelOperatorSet;
  }
  model.ir_version = std::max<int64_t>(model.ir_version, 7);  // Which came with that set.
  return true;
}

}  // namespace tercel::onnx
