#include "formats/ir/topology.h"

#include <map>
#include <unordered_set>

#include "formats/order.h"

namespace tercel::ir {
namespace {

/// Where the layers keep the edge of each port, by the ids of the layer and the port.
using Ports = std::map<std::pair<int64_t, int64_t>, EdgeId*>;

Layer read_layer(Element element) {
  Layer layer{element, integer_of(element, "id"), std::string(text_of(element, "name")),
              lowercase(text_of(element, "type"))};
  if (layer.name.empty()) layer.name = fmt::format("#{}", layer.id);
  require(!layer.type.empty(), "layer '{}' has no type", layer.name);
  return layer;
}

void add_ports(const Layer& layer, const char* side, std::vector<EdgeId>& edges, Ports& ports) {
  const auto elements = layer.element.child(side).children("port");
  edges.assign(std::distance(elements.begin(), elements.end()), kNoEdge);
  EdgeId* edge = edges.data();
  for (const Element port : elements) {
    const int64_t id = integer_of(port, "id");
    require(ports.try_emplace({layer.id, id}, edge++).second, "layer '{}' has two ports with id {}", layer.name, id);
  }
}

EdgeId& find_port(const Ports& ports, int64_t layer, int64_t port, std::string_view side) {
  const auto found = ports.find({layer, port});
  require(found != ports.end(), "an edge names {} port {} of layer {}, which does not exist", side, port, layer);
  return *found->second;
}

void connect(Element edge, const Ports& outputs, const Ports& inputs) {
  const int64_t layer = integer_of(edge, "to-layer");
  const int64_t port = integer_of(edge, "to-port");
  EdgeId& input = find_port(inputs, layer, port, "input");
  require(input == kNoEdge, "two edges lead to port {} of layer {}", port, layer);
  input = find_port(outputs, integer_of(edge, "from-layer"), integer_of(edge, "from-port"), "output");
}

void require_ports(const Layer& layer, size_t inputs, size_t outputs) {
  require(layer.inputs.size() == inputs && layer.outputs.size() == outputs,
          "layer '{}' should have {} input and {} output ports, but has {} and {}", layer.name, inputs, outputs,
          layer.inputs.size(), layer.outputs.size());
}

}  // namespace

Topology::Topology(Element parent) {
  std::unordered_set<int64_t> ids;
  for (const Element element : parent.child("layers").children("layer")) {
    layers.push_back(read_layer(element));
    require(ids.insert(layers.back().id).second, "two layers have id {}", layers.back().id);
  }

  Ports inputs;
  Ports outputs;
  for (int index = 0; index < std::ssize(layers); ++index) {
    Layer& layer = layers[index];
    add_ports(layer, "input", layer.inputs, inputs);
    add_ports(layer, "output", layer.outputs, outputs);
    EdgeId* edge = layer.outputs.data();
    for (const Element port : layer.element.child("output").children("port")) {
      *edge++ = static_cast<EdgeId>(writers.size());
      writers.push_back({index, port});
    }
    if (layer.type == "parameter" || layer.type == "const") require_ports(layer, 0, 1);
    if (layer.type == "result") require_ports(layer, 1, 0);
    if (layer.type == "parameter") parameters.push_back(index);
    if (layer.type == "result") results.push_back(index);
  }
  for (const Element edge : parent.child("edges").children("edge")) connect(edge, outputs, inputs);

  std::vector<std::vector<int>> sources;
  for (const Layer& layer : layers) {
    std::vector<int>& of_layer = sources.emplace_back();
    for (const EdgeId edge : layer.inputs) {
      require(edge != kNoEdge, "no edge leads to input {} of layer '{}'", of_layer.size(), layer.name);
      of_layer.push_back(writers[edge].layer);
    }
  }
  order = topological_order(std::move(sources), [&](int index) { return std::string_view(layers[index].name); });
}

}  // namespace tercel::ir
