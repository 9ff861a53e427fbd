#include "formats/ir/ports.h"

#include <algorithm>
#include <set>

namespace tercel::ir {
namespace {

std::string unescaped(std::string_view item) {
  std::string name;
  for (const char letter : item) {
    if (letter == ',') name.pop_back();  // The backslash before it.
    name += letter;
  }
  return name;
}

/// A tensor gathers the names of those that the converter merged into it. The user's own is on its layer too.
std::string chosen_name(std::string_view list, std::string_view layer_name) {
  std::set<std::string> names;
  for (const std::string_view item : split_list(list)) names.insert(unescaped(item));
  const std::string own(layer_name.substr(0, layer_name.rfind("/sink_port_")));
  return names.contains(own) ? own : names.empty() ? "" : *names.begin();
}

std::string name_from_layer(const Topology& topology, EdgeId edge) {
  const Layer& layer = topology.layers[topology.writers[edge].layer];
  return layer.outputs.size() == 1 ? layer.name : fmt::format("{}.{}", layer.name, edge - layer.outputs[0]);
}

/// `end` is the Parameter or Result.
std::string name_of(const Topology& topology, EdgeId edge, const Layer& end) {
  const std::string name = chosen_name(text_of(topology.writers[edge].port, "names"), end.name);
  return name.empty() ? name_from_layer(topology, edge) : name;
}

/// A tensor can be an output twice, and old files give several tensors one name.
void add_uniquely(Port port, const Layer& layer, std::set<std::string>& taken, std::vector<Port>& ports) {
  if (taken.contains(port.name)) port.name = layer.name;
  if (taken.contains(port.name)) port.name += fmt::format("#{}", layer.id);
  require(taken.insert(port.name).second, "two ports are named '{}'", port.name);
  ports.push_back(std::move(port));
}

}  // namespace

Shape declared_shape(Element port) {
  Shape shape;
  for (const Element dim : port.children("dim")) {
    shape.push_back(std::max(parse_integer(dim.child_value()).value_or(kDynamic), kDynamic));
  }
  return shape;
}

DType declared_dtype(Element port) { return find_dtype(text_of(port, "precision")).value_or(DType::f32); }

std::vector<Port> declared_inputs(const Topology& topology) {
  std::vector<Port> ports;
  std::set<std::string> taken;
  for (const int index : topology.parameters) {
    const Layer& layer = topology.layers[index];
    const Element data = layer.element.child("data");
    const auto read = [&] {
      return Port{name_of(topology, layer.outputs[0], layer), parse_dtype(text_of(data, "element_type")),
                  parse_shape(text_of(data, "shape"))};
    };
    add_uniquely(with_context(read, "input '{}'", layer.name), layer, taken, ports);
  }
  return ports;
}

std::vector<Port> declared_outputs(const Topology& topology) {
  std::vector<Port> ports;
  std::set<std::string> taken;
  for (const int index : topology.results) {
    const Layer& layer = topology.layers[index];
    const Element source = topology.writers[layer.inputs[0]].port;
    std::string name = chosen_name(text_of(layer.element, "output_names"), layer.name);
    if (name.empty()) name = name_of(topology, layer.inputs[0], layer);
    add_uniquely({std::move(name), declared_dtype(source), declared_shape(source)}, layer, taken, ports);
  }
  return ports;
}

std::string tensor_name(const Topology& topology, EdgeId edge) {
  return name_of(topology, edge, topology.layers[topology.writers[edge].layer]);
}

std::vector<std::pair<std::string, EdgeId>> tensor_names(const Topology& topology) {
  std::vector<std::pair<std::string, EdgeId>> names;
  for (EdgeId edge = 0; edge < std::ssize(topology.writers); ++edge) {
    for (const std::string_view item : split_list(text_of(topology.writers[edge].port, "names"))) {
      names.emplace_back(unescaped(item), edge);
    }
  }
  for (EdgeId edge = 0; edge < std::ssize(topology.writers); ++edge) {
    names.emplace_back(name_from_layer(topology, edge), edge);
  }
  return names;
}

}  // namespace tercel::ir
