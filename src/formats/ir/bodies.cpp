#include "formats/ir/bodies.h"

#include <algorithm>
#include <map>

#include "formats/ir/ports.h"
#include "graph/build.h"

namespace tercel::ir {
namespace {

constexpr size_t kLinkFields = sizeof(Link) / sizeof(int64_t);

std::vector<int64_t> flattened(const std::vector<Link>& links) {
  std::vector<int64_t> fields(links.size() * kLinkFields);
  std::ranges::copy(std::as_bytes(std::span(links)), reinterpret_cast<std::byte*>(fields.data()));
  return fields;
}

std::vector<Link> links_of(const SourceNode& node, const std::string& attribute) {
  const auto& fields = node.get<std::vector<int64_t>>(attribute);
  std::vector<Link> links(fields.size() / kLinkFields);
  std::ranges::copy(std::as_bytes(std::span(fields)), reinterpret_cast<std::byte*>(links.data()));
  return links;
}

/// From the ids in the file to places in a list.
class Places {
 public:
  Places(const Topology& topology, const std::vector<int>& layers) {
    for (const int index : layers) places_.emplace(topology.layers[index].id, places_.size());
  }

  explicit Places(Element ports) {
    for (const Element port : ports.children("port")) places_.emplace(integer_of(port, "id"), places_.size());
  }

  int64_t find(Element element, const char* attribute) const {
    const auto found = places_.find(integer_of(element, attribute));
    require(found != places_.end(), "the {} {} of a body's <{}> does not exist", attribute, text_of(element, attribute),
            element.name());
    return found->second;
  }

 private:
  std::map<int64_t, int64_t> places_;
};

Link read_link(Element element, int64_t outer, int64_t inner) {
  if (!element.attribute("axis")) return {outer, inner};
  const Link link{outer,
                  inner,
                  integer_of(element, "stride", 1),
                  integer_of(element, "axis"),
                  integer_of(element, "part_size", 1),
                  integer_of(element, "start", 0),
                  integer_of(element, "end", -1)};
  require(link.part_size >= 1 && (link.stride == link.part_size || link.stride == -link.part_size),
          "cannot iterate over parts of size {} with stride {}", link.part_size, link.stride);
  return link;
}

/// Attributes cannot be types, so a value that is never computed stands for one.
Value of_declared_type(Element port) {
  Shape shape = declared_shape(port);
  std::ranges::replace(shape, kDynamic, 0);
  return full(shape, 0, declared_dtype(port));
}

}  // namespace

void attach_body(const Layer& layer, const std::string& prefix, const Topology& inner, SourceGraph graph,
                 SourceNode& node) {
  const Places parameters(inner, inner.parameters);
  const Places results(inner, inner.results);
  const Places input_ports(layer.element.child("input"));
  const Element map = layer.element.child((prefix + "port_map").c_str());

  std::map<int64_t, Link> by_parameter;
  bool has_counter = false;
  for (const Element entry : map.children("input")) {
    const bool counter = text_of(entry, "purpose") == "current_iteration";
    const int64_t parameter = parameters.find(entry, "internal_layer_id");
    if (counter) {
      require(!std::exchange(has_counter, true), "the port map names the current iteration twice");
      const EdgeId edge = inner.layers[inner.parameters[parameter]].outputs[0];
      node.attributes["counter"] = of_declared_type(inner.writers[edge].port);
    }
    by_parameter[parameter] = counter ? Link{Link::kNone, parameter}
                                      : read_link(entry, input_ports.find(entry, "external_port_id"), parameter);
  }
  require(by_parameter.size() == inner.parameters.size(), "the port map leaves out a parameter of the body");
  std::vector<Link> inputs;
  inputs.reserve(by_parameter.size());
  for (const auto& [parameter, link] : by_parameter) inputs.push_back(link);

  // OpenVINO goes by the order of these ids, and for an If writes ones that are not its ports'.
  std::map<int64_t, Link> by_port;
  for (const Element entry : map.children("output")) {
    const int64_t result = results.find(entry, "internal_layer_id");
    if (text_of(entry, "purpose") == "execution_condition") node.attributes[prefix + "condition"] = result;
    if (const int64_t port = integer_of(entry, "external_port_id"); port >= 0)
      by_port[port] = read_link(entry, 0, result);
  }
  require(by_port.size() == layer.outputs.size(), "the port map has {} outputs, but the layer has {}", by_port.size(),
          layer.outputs.size());
  std::vector<Link> outputs;
  for (auto& [port, link] : by_port) {
    link.outer = std::ssize(outputs);
    outputs.push_back(link);
  }
  for (int index = 0; const Element port : layer.element.child("output").children("port")) {
    node.attributes[fmt::format("output {}", index++)] = of_declared_type(port);
  }

  std::vector<Link> back_edges;
  for (const Element edge : layer.element.child("back_edges").children("edge")) {
    back_edges.push_back({results.find(edge, "from-layer"), parameters.find(edge, "to-layer")});
  }

  node.attributes[prefix + "body"] = std::make_shared<const SourceGraph>(std::move(graph));
  node.attributes[prefix + "inputs"] = flattened(inputs);
  node.attributes[prefix + "outputs"] = flattened(outputs);
  node.attributes[prefix + "back_edges"] = flattened(back_edges);
}

Body body_of(const SourceNode& node, const std::string& prefix) {
  require(node.has(prefix + "body"), "there is no <{}body>", prefix);
  Body body{*node.get<std::shared_ptr<const SourceGraph>>(prefix + "body"), links_of(node, prefix + "inputs"),
            links_of(node, prefix + "outputs"), links_of(node, prefix + "back_edges")};
  if (node.has(prefix + "condition")) body.condition = node.get<int64_t>(prefix + "condition");
  return body;
}

const TensorType& counter_type(const SourceNode& node) { return node.get<Value>("counter").type(); }

const TensorType& declared_output_type(const SourceNode& node, int64_t output) {
  return node.get<Value>(fmt::format("output {}", output)).type();
}

}  // namespace tercel::ir
