#include "formats/ir/import.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/elements.h"
#include "base/failure.h"
#include "base/memory_budget.h"
#include "formats/custom/custom.h"
#include "formats/ir/bodies.h"
#include "formats/ir/operators.h"
#include "formats/ir/ports.h"
#include "formats/limits.h"

namespace tercel::ir {
namespace {

constexpr int kMaxNesting = 32;
constexpr size_t kMaxMetadataKey = 256;
constexpr std::array kBodyPrefixes{"", "then_", "else_"};

Element body_element(Element layer, const std::string& prefix) { return layer.child((prefix + "body").c_str()); }

/// The N of "opsetN". Layers from any other set are extensions, whatever their type is called.
std::optional<int> opset_of(Element layer) {
  const std::string_view version = text_of(layer, "version");
  const std::optional<int64_t> number = version.starts_with("opset") ? parse_integer(version.substr(5)) : std::nullopt;
  return number ? std::optional(convert<int>(static_cast<double>(*number))) : std::nullopt;
}

bool is_structural(std::string_view type) { return type == "parameter" || type == "const" || type == "result"; }

bool is_built_in(Element layer) { return opset_of(layer) && operators().find(lowercase(text_of(layer, "type"))); }

/// To replace one of Tercel's operators, a user's has to have the layer's opset as its domain.
const Operators::Entry* find_custom(const Operators& added, Element layer) {
  if (added.entries().empty()) return nullptr;
  return custom::find_layer(added, text_of(layer, "version"), text_of(layer, "type"), is_built_in(layer));
}

SourceNode custom_node(const Operators::Entry& entry, const Layer& layer, const Topology& topology) {
  NodeInfo info{.name = layer.name, .version = entry.id.version};
  for (const EdgeId edge : layer.inputs) info.inputs.push_back(tensor_name(topology, edge));
  for (const EdgeId edge : layer.outputs) info.outputs.push_back(tensor_name(topology, edge));
  for (const pugi::xml_attribute attribute : layer.element.child("data").attributes()) {
    info.attributes.emplace(attribute.name(), NodeInfo::Untyped{attribute.value()});
  }
  SourceNode node{layer.name, entry.id.name, entry.id.version, nullptr, layer.inputs, layer.outputs};
  custom::attach_kernel(entry, std::move(info), node);
  return node;
}

void require_all_known(Element net, const Operators& added) {
  std::vector<Element> graphs{net};
  std::set<std::string> missing;
  std::string list;
  size_t layers = 0;
  for (size_t index = 0; index < graphs.size(); ++index) {
    for (const Element layer : graphs[index].child("layers").children("layer")) {
      require_few_nodes(++layers);
      for (const char* prefix : kBodyPrefixes) {
        if (const Element body = body_element(layer, prefix)) graphs.push_back(body);
      }
      const std::string type = lowercase(text_of(layer, "type"));
      if (is_structural(type) || is_built_in(layer) || find_custom(added, layer) || !missing.insert(type).second)
        continue;
      list += fmt::format("{}{} ({}, node '{}')", list.empty() ? "" : ", ", text_of(layer, "type"),
                          layer.attribute("version").as_string("no version"), text_of(layer, "name"));
    }
  }
  if (missing.empty()) return;
  fail(ErrorCode::unsupported, "unsupported operator{}: {}{}", missing.size() > 1 ? "s" : "", list, custom::kAdvice);
}

/// Parsing takes many times the text's size, so text that would outgrow a limit is refused first.
void require_parsable(std::string_view xml) {
  constexpr size_t kBytesOfNode = 64;  // In pugixml, and about as many for an attribute.
  constexpr size_t kSurelyFine = 1 << 20;
  if (xml.size() < kSurelyFine) return;
  constexpr std::string_view kLayer = "<layer ";
  size_t layers = 0;
  for (size_t at = xml.find(kLayer); at != std::string_view::npos; at = xml.find(kLayer, at + 1))
    require_few_nodes(++layers);
  require_room(std::ranges::count_if(xml, [](char letter) { return letter == '<' || letter == '='; }), kBytesOfNode);
}

/// Throws unless the whole text parsed, and is IR of a version that is read.
void require_readable(Element net, const pugi::xml_parse_result& parsed, std::string_view xml) {
  const bool is_net = lowercase(net.name()) == "net";
  const auto is_known = [](int64_t version) { return version == 10 || version == 11; };
  const auto check = [&] {
    if (!parsed) {
      const std::string_view before = xml.substr(0, parsed.offset);
      fail(ErrorCode::invalid_model, "the XML is damaged at line {}: {}", 1 + std::ranges::count(before, '\n'),
           lowercase(parsed.description()));
    }
    require(is_net, "this is not OpenVINO IR: its root is <{}>, not <net>", net.name());
    if (const int64_t version = integer_of(net, "version"); !is_known(version)) {
      fail(ErrorCode::unsupported, "this is IR version {}, and only 10 and 11 are read: convert the model again",
           version);
    }
  };
  // What came before any damage has been parsed.
  const bool starts_well = is_net && is_known(net.attribute("version").as_llong());
  with_reason(starts_well ? ErrorReason::damaged_file : ErrorReason::not_a_model, check);
}

/// Empty if there is none.
std::string repeated_layer_name(const Topology& topology) {
  std::unordered_set<std::string_view> names(topology.layers.size());
  for (const Layer& layer : topology.layers) {
    if (layer.type != "result" && !names.insert(layer.name).second) return layer.name;
  }
  return {};
}

/// Nested elements become keys such as "model_info/labels".
void read_metadata(Element parent, const std::string& prefix, std::map<std::string, std::string>& metadata) {
  for (const Element element : parent.children()) {
    const std::string key = prefix + element.attribute("name").as_string(element.name());
    if (key.size() > kMaxMetadataKey) continue;
    if (element.attribute("value")) metadata.emplace(key, text_of(element, "value"));
    read_metadata(element, key + "/", metadata);
  }
}

class Importer {
 public:
  Importer(Element net, Weights& weights, const Operators& added)
      : net_(net), version_(integer_of(net, "version")), weights_(weights), added_(added) {}

  SourceModel import() {
    const Topology topology(net_);
    require(!topology.results.empty(), "the network has no Result layer");
    require_all_known(net_, added_);

    SourceModel model{
        {}, read_graph(topology, 0), declared_inputs(topology, version_), declared_outputs(topology, version_)};
    for (Port& port : model.inputs) port.dtype = meant(port.dtype);
    for (Port& port : model.outputs) port.dtype = meant(port.dtype);
    for (const Element steps : net_.children("pre-process")) {
      with_context([&] { subtract_mean(steps, topology, model); }, "<pre-process>");
    }
    finish(model.graph);
    read_metadata(net_.child("rt_info"), "", model.metadata);
    model.graph_name = text_of(net_, "name");
    model.file_info = {.format = FileFormat::ir, .repeated_layer_name = repeated_layer_name(topology)};
    model.tensor_names = tensor_names(topology);
    return model;
  }

 private:
  /// In version 10, f16 says how the weights are stored: such a model takes and gives f32.
  DType meant(DType dtype) const { return version_ == 10 && dtype == DType::f16 ? DType::f32 : dtype; }

  SourceGraph read_graph(const Topology& topology, int depth) {
    if (depth > kMaxNesting) fail(ErrorCode::unsupported, "bodies nest more than {} deep", kMaxNesting);
    SourceGraph graph;
    graph.constants.resize(topology.writers.size());
    for (const int index : topology.parameters) graph.inputs.push_back(topology.layers[index].outputs[0]);
    for (const int index : topology.results) graph.outputs.push_back(topology.layers[index].inputs[0]);
    for (const int index : topology.order) {
      const Layer& layer = topology.layers[index];
      const auto read = [&] {
        if (layer.type == "const") graph.constants[layer.outputs[0]] = read_constant(layer.element.child("data"));
        if (is_structural(layer.type)) return;
        const Operators::Entry* entry = find_custom(added_, layer.element);
        graph.nodes.push_back(entry ? custom_node(*entry, layer, topology) : read_node(layer, depth));
      };
      with_context(read, "node '{}' ({})", layer.name, text_of(layer.element, "type"));
    }
    return graph;
  }

  Value read_constant(Element data) {
    const std::optional<Shape> shape = parse_shape(text_of(data, "shape"));
    require(shape && !contains(*shape, kDynamic), "a constant cannot have shape '{}'", text_of(data, "shape"));
    const Value value =
        weights_.read(text_of(data, "element_type"), *shape, integer_of(data, "offset"), integer_of(data, "size"));
    return cast(value, meant(value.dtype()));
  }

  SourceNode read_node(const Layer& layer, int depth) {
    SourceNode node{layer.name,
                    std::string(text_of(layer.element, "type")),
                    *opset_of(layer.element),
                    operators().find(layer.type),
                    layer.inputs,
                    layer.outputs};
    for (const pugi::xml_attribute attribute : layer.element.child("data").attributes()) {
      if (*attribute.value() == '\0') continue;  // An empty list, or a default.
      const bool widen = version_ == 10 && std::string_view(attribute.value()) == "f16";
      node.attributes.emplace(attribute.name(), parse_attribute(widen ? "f32" : attribute.value()));
    }
    for (const char* prefix : kBodyPrefixes) {
      if (const Element body = body_element(layer.element, prefix)) {
        const Topology inner(body);
        SourceGraph graph = read_graph(inner, depth + 1);
        finish(graph);
        attach_body(layer, prefix, inner, std::move(graph), node);
      }
    }
    return node;
  }

  /// For each channel, either a number or a plane.
  Value read_mean(Element steps, const Port& input) {
    std::map<int64_t, Value> channels;
    for (const Element channel : steps.children("channel")) {
      const Element mean = channel.child("mean");
      Value& plane = channels[integer_of(channel, "id", std::ssize(channels))];
      if (mean.attribute("size")) {
        const Shape shape{1, (*input.shape)[-2], (*input.shape)[-1]};
        plane = cast(weights_.read(steps.attribute("mean-precision").as_string("f32"), shape,
                                   integer_of(mean, "offset"), integer_of(mean, "size")),
                     input.dtype);
      } else {
        const std::optional<double> value = parse_real(mean.attribute("value").as_string("0"));
        require(value.has_value(), "the mean '{}' is not a number", text_of(mean, "value"));
        plane = full({1, 1, 1}, *value, input.dtype);
      }
    }
    std::vector<Value> planes;
    planes.reserve(channels.size());
    for (const auto& [id, plane] : channels) planes.push_back(plane);
    return concat(planes, 0);
  }

  void subtract_mean(Element steps, const Topology& topology, SourceModel& model) {
    if (!steps.child("channel")) return;
    const std::string_view name = text_of(steps, "reference-layer-name");
    const auto found = std::ranges::find_if(
        topology.parameters, [&](int index) { return name.empty() || topology.layers[index].name == name; });
    require(found != topology.parameters.end(), "there is no input '{}'", name);
    const size_t index = found - topology.parameters.begin();
    const Port& port = model.inputs[index];
    require(port.shape && port.shape->rank() >= 3, "input '{}' is not a picture", port.name);

    SourceGraph& graph = model.graph;
    const EdgeId mean = graph.add_edge();
    graph.constants[mean] = read_mean(steps, port);
    const EdgeId centred = std::exchange(graph.inputs[index], graph.add_edge());
    graph.nodes.insert(
        graph.nodes.begin(),
        {port.name + "/mean", "Subtract", 1, operators().find("subtract"), {graph.inputs[index], mean}, {centred}});
  }

  Element net_;
  int64_t version_;
  Weights& weights_;
  const Operators& added_;
};

}  // namespace

SourceModel import_model(std::string_view xml, Weights& weights, const Operators& added) {
  require_parsable(xml);
  pugi::xml_document document;
  const pugi::xml_parse_result parsed = document.load_buffer(xml.data(), xml.size());
  if (parsed.status == pugi::status_out_of_memory) throw std::bad_alloc();
  const Element net = document.document_element();
  require_readable(net, parsed, xml);
  return Importer(net, weights, added).import();
}

}  // namespace tercel::ir
