#include "reading.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <pugixml.hpp>

#include "status.h"
#include "support/text.h"
#include "tercel/error.h"

namespace tercel::openvino {
namespace {

using Element = pugi::xml_node;

/// An attribute of an entry in the element's <rt_info>; empty if there is none.
std::string_view runtime_info(Element element, const char* name, const char* attribute = "value") {
  return element.child("rt_info").find_child_by_attribute("attribute", "name", name).attribute(attribute).value();
}

/// "3" and "1..3" give 3; "?" and "1.." give `kDynamic`.
Shape upper_ends(std::string_view list) {
  Shape shape;
  for (std::string_view item : split_list(list)) {
    shape.push_back(parse_number<std::int64_t>(item.substr(item.rfind('.') + 1)).value_or(kDynamic));
  }
  return shape;
}

Shape inverse_of(const Shape& order) {
  Shape inverse;
  for (int axis = 0; axis < order.rank(); ++axis) inverse.push_back(std::ranges::find(order, axis) - order.begin());
  return inverse;
}

std::optional<DType> find_dtype(std::string_view name) {
  for (int number = 0; number <= static_cast<int>(DType::f64); ++number) {
    if (to_string(static_cast<DType>(number)) == name) return static_cast<DType>(number);
  }
  return std::nullopt;
}

/// The ports of IR that the engine has accepted. Like the engine's, they are in the file's order.
class IrPorts {
 public:
  explicit IrPorts(Element net) : net_(net), is_version_10_(net.attribute("version").as_int() == 10) {
    std::set<std::string_view> names;
    for (const Element layer : net.child("layers").children("layer")) {
      const std::string_view name = layer.attribute("name").value();
      require(type_of(layer) == "RESULT" || name.empty() || names.insert(name).second, "two layers are named '{}'",
              name);
      layers_[layer.attribute("id").as_llong()] = layer;
    }
    for (const Element edge : net.child("edges").children("edge")) edges_[edge.attribute("to-layer").as_llong()] = edge;
  }

  void describe(Reading& reading) {
    for (const Element layer : net_.child("layers").children("layer")) {
      if (type_of(layer) == "PARAMETER") reading.inputs.push_back(input(layer));
      if (type_of(layer) == "RESULT") reading.outputs.push_back(output(layer));
    }
  }

 private:
  static std::string type_of(Element layer) { return uppercase(layer.attribute("type").value()); }

  PortDetails input(Element parameter) const {
    const Element port = parameter.child("output").child("port");
    PortDetails details = named(parameter, port, "");
    details.layout = runtime_info(port, "layout", "layout");
    details.bounds = upper_ends(parameter.child("data").attribute("shape").value());
    if (is_version_10_) return details;
    details.legacy_form.order = inverse_of(upper_ends(runtime_info(parameter, "old_api_map_order")));
    details.legacy_form.dtype = find_dtype(runtime_info(parameter, "old_api_map_element_type"));
    return details;
  }

  PortDetails output(Element result) {
    const Element edge = edges_[result.attribute("id").as_llong()];
    const Element writer = layers_[edge.attribute("from-layer").as_llong()];
    const Element port = writer.child("output").find_child([&](Element candidate) {
      return candidate.attribute("id").as_llong() == edge.attribute("from-port").as_llong();
    });
    PortDetails details = named(writer, port, result.attribute("output_names").value());
    if (!is_version_10_) details.legacy_form.order = upper_ends(runtime_info(result, "old_api_map_order"));
    return details;
  }

  PortDetails named(Element writer, Element port, std::string_view further_names) const {
    PortDetails details{.legacy_name = writer.attribute("name").value()};
    const auto ports = writer.child("output").children("port");
    if (std::distance(ports.begin(), ports.end()) > 1) {
      details.legacy_name +=
          fmt::format(".{}", std::distance(ports.begin(), std::find(ports.begin(), ports.end(), port)));
    }
    for (const std::string_view list : {std::string_view(port.attribute("names").value()), further_names}) {
      for (const std::string_view name : split_list(list)) details.names.emplace(name);
    }
    if (is_version_10_ || details.names.empty()) details.names.insert(details.legacy_name);
    return details;
  }

  Element net_;
  bool is_version_10_;
  std::map<long long, Element> layers_;
  std::map<long long, Element> edges_;  ///< By the layer that they lead to.
};

std::vector<PortDetails> plain_details(const std::vector<Port>& ports) {
  std::vector<PortDetails> details;
  details.reserve(ports.size());
  for (const Port& port : ports) details.push_back({port.name, {port.name}});
  return details;
}

/// A binary file is not worth parsing as XML. ONNX starts with the tag of its first field.
bool is_binary(int first_byte) { return first_byte == 0x08 || first_byte == 0x89; }

/// Damage is left for the engine to name, but a document that memory cut short would pass for a damaged one.
void require_memory(const pugi::xml_parse_result& parsed) {
  if (parsed.status == pugi::status_out_of_memory) throw std::bad_alloc();
}

/// `document` is as much of the model as parses as XML.
template <class Read>
Reading read_with(const pugi::xml_document& document, bool binary, const Read& read) {
  const Element net = document.document_element();
  const int version = uppercase(net.name()) == "NET" ? net.attribute("version").as_int() : 0;
  const bool is_ir = version == 10 || version == 11;
  const auto network = [&] {
    try {
      return read(!net.empty());
    } catch (const Error& error) {
      fail(is_ir || binary ? Status::general_error : Status::network_not_read, "{}", error.what());
    }
  };
  Reading reading{network()};
  if (is_ir) {
    IrPorts(net).describe(reading);
  } else {
    reading.inputs = plain_details(reading.network.inputs());
    reading.outputs = plain_details(reading.network.outputs());
  }
  require(reading.inputs.size() == reading.network.inputs().size() &&
              reading.outputs.size() == reading.network.outputs().size(),
          "the model changed while it was being read");
  return reading;
}

}  // namespace

Reading read_network(const std::filesystem::path& path, const char* weights_path, const Operators& operators) {
  std::error_code unreadable;
  const bool is_file = is_regular_file(path, unreadable);
  const bool binary = is_file && is_binary(std::ifstream(path).get());
  pugi::xml_document document;
  if (is_file && !binary) require_memory(document.load_file(path.c_str()));
  return read_with(document, binary,
                   [&](bool) { return Network::from_file(path, weights_path ? weights_path : "", operators); });
}

Reading read_network(std::span<const std::byte> model, std::span<const std::byte> weights, const Operators& operators) {
  const bool binary = !model.empty() && is_binary(static_cast<int>(model[0]));
  pugi::xml_document document;
  if (!binary) require_memory(document.load_buffer(model.data(), model.size()));
  return read_with(document, binary, [&](bool is_xml) {
    return is_xml ? Network::from_ir(model, weights, operators) : Network::from_memory(model, {}, operators);
  });
}

}  // namespace tercel::openvino
