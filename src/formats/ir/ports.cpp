#include "formats/ir/ports.h"

#include <algorithm>
#include <set>

#include "base/dtype.h"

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

std::set<std::string> names_in(std::string_view list) {
  std::set<std::string> names;
  for (const std::string_view item : split_list(list)) names.insert(unescaped(item));
  return names;
}

/// A tensor gathers the names of those that the converter merged into it. The user's own is on its layer too.
std::string chosen_name(std::string_view list, std::string_view layer_name) {
  const std::set<std::string> names = names_in(list);
  const std::string own(layer_name.substr(0, layer_name.rfind("/sink_port_")));
  return names.contains(own) ? own : names.empty() ? "" : *names.begin();
}

std::string output_name(std::string_view layer_name, const Layer& layer, EdgeId edge) {
  return layer.outputs.size() == 1 ? std::string(layer_name)
                                   : fmt::format("{}.{}", layer_name, edge - layer.outputs[0]);
}

std::string name_from_layer(const Topology& topology, EdgeId edge) {
  const Layer& layer = topology.layers[topology.writers[edge].layer];
  return output_name(layer.name, layer, edge);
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

/// An attribute of an entry in the element's <rt_info>; empty if there is none.
std::string_view runtime_info(Element element, const char* name, const char* attribute = "value") {
  return text_of(element.child("rt_info").find_child_by_attribute("attribute", "name", name), attribute);
}

/// "3" and "1..3" give 3; "?" and "1.." give `kDynamic`, and so does a list that no shape can hold.
Shape upper_ends(std::string_view list) {
  const std::vector<std::string_view> items = split_list(list);
  if (items.size() > Shape::kMaxRank) return {kDynamic};
  Shape ends;
  for (const std::string_view item : items)
    ends.push_back(parse_integer(item.substr(item.rfind('.') + 1)).value_or(kDynamic));
  return ends;
}

/// Unlike `inverted`, this takes what is no order, and leaves it to be refused by whoever applies it.
Shape inverse_of(const Shape& order) {
  Shape inverse;
  for (int axis = 0; axis < order.rank(); ++axis) inverse.push_back(std::ranges::find(order, axis) - order.begin());
  return inverse;
}

std::shared_ptr<PortDetails> named_details(const Topology& topology, EdgeId edge, std::string_view further_names,
                                           int64_t ir_version) {
  const Writer& writer = topology.writers[edge];
  const Layer& layer = topology.layers[writer.layer];
  auto details = std::make_shared<PortDetails>();
  details->legacy_name = output_name(text_of(layer.element, "name"), layer, edge);
  details->names = names_in(text_of(writer.port, "names"));
  details->names.merge(names_in(further_names));
  if (ir_version == 10 || details->names.empty()) details->names.insert(details->legacy_name);
  return details;
}

std::shared_ptr<PortDetails> input_details(const Topology& topology, const Layer& parameter, int64_t ir_version) {
  const EdgeId edge = parameter.outputs[0];
  auto details = named_details(topology, edge, "", ir_version);
  details->layout = runtime_info(topology.writers[edge].port, "layout", "layout");
  const std::string_view shape = text_of(parameter.element.child("data"), "shape");
  if (parse_shape(shape)) details->bounds = upper_ends(shape);
  if (ir_version == 10) return details;
  details->legacy_form.order = inverse_of(upper_ends(runtime_info(parameter.element, "old_api_map_order")));
  details->legacy_form.dtype = dtype_named(runtime_info(parameter.element, "old_api_map_element_type"));
  return details;
}

std::shared_ptr<PortDetails> output_details(const Topology& topology, const Layer& result, int64_t ir_version) {
  auto details = named_details(topology, result.inputs[0], text_of(result.element, "output_names"), ir_version);
  if (ir_version != 10) details->legacy_form.order = upper_ends(runtime_info(result.element, "old_api_map_order"));
  return details;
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

std::vector<Port> declared_inputs(const Topology& topology, int64_t ir_version) {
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
    ports.back().details = input_details(topology, layer, ir_version);
  }
  return ports;
}

std::vector<Port> declared_outputs(const Topology& topology, int64_t ir_version) {
  std::vector<Port> ports;
  std::set<std::string> taken;
  for (const int index : topology.results) {
    const Layer& layer = topology.layers[index];
    const Element source = topology.writers[layer.inputs[0]].port;
    std::string name = chosen_name(text_of(layer.element, "output_names"), layer.name);
    if (name.empty()) name = name_of(topology, layer.inputs[0], layer);
    add_uniquely({std::move(name), declared_dtype(source), declared_shape(source)}, layer, taken, ports);
    ports.back().details = output_details(topology, layer, ir_version);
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
