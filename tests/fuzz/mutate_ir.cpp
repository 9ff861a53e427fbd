#include <fmt/ranges.h>

#include <array>
#include <sstream>

#include "formats/ir/operators.h"
#include "formats/ir/xml.h"
#include "mutators.h"
#include "targets.h"

namespace tercel::fuzz {
namespace {

using ir::Element;

constexpr std::array kTypes{"f32", "f32", "f16", "bf16", "f64", "i8",      "i16", "i32",
                            "i64", "u8",  "u16", "u32",  "u64", "boolean", "u4",  "i4"};

void set(pugi::xml_attribute attribute, std::string_view text) { attribute.set_value(std::string(text).c_str()); }

/// One change to a model. Each kind does nothing where it finds nothing to change, as pugixml's null nodes do.
class IrMutation {
 public:
  IrMutation(pugi::xml_document& document, std::string& weights, Choices& choices)
      : document_(document), weights_(weights), choices_(choices) {}

  void apply() {
    static constexpr std::array kChanges{
        &IrMutation::change_anything,     &IrMutation::change_setting,  &IrMutation::change_setting,
        &IrMutation::change_setting,      &IrMutation::change_shape,    &IrMutation::change_element,
        &IrMutation::change_element,      &IrMutation::change_element,  &IrMutation::change_size,
        &IrMutation::change_size,         &IrMutation::make_huge,       &IrMutation::change_type,
        &IrMutation::change_operator,     &IrMutation::add_setting,     &IrMutation::rewire,
        &IrMutation::add_or_remove_input, &IrMutation::remove_or_repeat};
    if (const pugi::xpath_node setting = pick(kSettings)) {
      const Setting donor{setting.attribute().name(), setting.attribute().value()};
      donors_.add(donor.first, donor, choices_);
      donors_.add(setting.parent().parent().attribute("type").value(), donor, choices_);
    }
    (this->*choices_.among(kChanges))();
    if (!choices_.one_in(16)) refit_constants();
  }

 private:
  using Setting = std::pair<std::string, std::string>;

  static constexpr const char* kSettings = "//layer[@type!='Const' and @type!='Parameter']/data/@* | //port_map/*/@*";
  static constexpr const char* kConstants = "//layer[@type='Const']/data";
  static constexpr const char* kOperators = "//layer[input and output]";

  pugi::xpath_node pick(const char* query) {
    const pugi::xpath_node_set found = document_.select_nodes(query);
    return found.empty() ? pugi::xpath_node() : found[choices_.below(found.size())];
  }

  /// As a list, of numbers or of one word.
  void change(pugi::xml_attribute attribute) {
    const std::vector<std::string_view> parts = split_list(attribute.value());
    std::vector<std::string> items(parts.begin(), parts.end());
    if (items.empty() || choices_.one_in(8)) items.emplace_back("1");
    std::string& item = choices_.among(items);
    const Setting* donor = donors_.find(attribute.name(), choices_);
    if (item == "true" || item == "false") {
      item = item == "true" ? "false" : "true";
    } else if (donor != nullptr && (!ir::parse_real(item) || choices_.one_in(8))) {
      items = {donor->second};
    } else if (choices_.one_in(8)) {
      items.pop_back();
    } else if (const auto number = ir::parse_integer(item); number && !choices_.one_in(8)) {
      item = std::to_string(choices_.integer(*number));
    } else {
      item = fmt::to_string(choices_.real());
    }
    set(attribute, fmt::to_string(fmt::join(items, ",")));
  }

  void change_anything() { change(pick("//@*").attribute()); }
  void change_setting() { change(pick(kSettings).attribute()); }
  void change_shape() { change(pick("//data/@shape").attribute()); }

  std::string elements_of(Element constant) const {
    const size_t offset = std::min<size_t>(constant.attribute("offset").as_ullong(), weights_.size());
    return weights_.substr(offset, constant.attribute("size").as_ullong());
  }

  /// Constants may share bytes, so a changed one gets its own.
  void store(Element constant, const std::string& elements) {
    constant.attribute("offset").set_value(weights_.size());
    constant.attribute("size").set_value(elements.size());
    weights_ += elements;
  }

  void change_element() {
    const Element constant = pick(kConstants).node();
    const auto dtype = ir::find_dtype(ir::text_of(constant, "element_type"));
    std::string elements = elements_of(constant);
    choices_.change_element(elements, dtype.value_or(DType::u8));
    store(constant, elements);
  }

  /// Gives each constant as many bytes as its shape and type call for, and drops the bytes that none has.
  void refit_constants() {
    std::vector<std::pair<Element, std::string>> constants;
    for (const pugi::xpath_node& found : document_.select_nodes(kConstants)) {
      auto& [constant, elements] = constants.emplace_back(found.node(), elements_of(found.node()));
      std::vector<std::int64_t> shape;
      for (const auto dim : split_list(ir::text_of(constant, "shape")))
        shape.push_back(ir::parse_integer(dim).value_or(-1));
      if (const auto dtype = ir::find_dtype(ir::text_of(constant, "element_type"))) refit(elements, *dtype, shape);
    }
    if (!constants.empty()) weights_.clear();
    for (const auto& [constant, elements] : constants) store(constant, elements);
  }

  /// In all lists that have it, so that the tensors still fit each other.
  void replace(const char* query, const std::string& replacement) {
    const std::vector<std::string_view> chosen = split_list(pick(query).attribute().value());
    if (chosen.empty()) return;
    const std::string old(choices_.among(chosen));
    const bool only_some = choices_.one_in(3);
    for (const pugi::xpath_node& found : document_.select_nodes(query)) {
      if (only_some && choices_.one_in(2)) continue;
      std::vector<std::string_view> items = split_list(found.attribute().value());
      std::ranges::replace(items, old, replacement);
      set(found.attribute(), fmt::to_string(fmt::join(items, ",")));
    }
  }

  void change_size() {
    replace("//data/@shape", std::to_string(choices_.one_in(4) ? choices_.integer(1) : choices_.size()));
  }
  /// With another size of 0, such a tensor takes no memory, and so gets past the limit.
  void make_huge() {
    replace("//data/@shape", std::to_string(choices_.huge_size()));
    if (!choices_.one_in(4)) replace("//data/@shape", "0");
  }

  void change_type() { replace("//data/@element_type", choices_.among(kTypes)); }

  void change_operator() {
    const Element layer = pick(kOperators).node();
    if (choices_.one_in(4)) return set(layer.attribute("version"), fmt::format("opset{}", choices_.below(17)));
    set(layer.attribute("type"), choices_.among(ir::operators().entries()).second.name);
  }

  void add_setting() {
    Element layer = pick(kOperators).node();
    const Setting* donor = donors_.find(layer.attribute("type").value(), choices_);
    if (donor == nullptr) return;
    Element data = layer.child("data") ? layer.child("data") : layer.append_child("data");
    data.remove_attribute(donor->first.c_str());
    if (!choices_.one_in(4)) set(data.append_attribute(donor->first.c_str()), donor->second);
  }

  void take_from_anywhere(Element edge) {
    const Element port = pick("//layer/output/port").node();
    set(edge.attribute("from-layer"), ir::text_of(port.parent().parent(), "id"));
    set(edge.attribute("from-port"), ir::text_of(port, "id"));
  }

  void rewire() { take_from_anywhere(pick("//edge").node()); }

  void add_or_remove_input() {
    const Element edge = pick("//edge").node();
    const Element layer =
        edge.parent().parent().child("layers").find_child_by_attribute("id", edge.attribute("to-layer").value());
    Element ports = layer.child("input");
    if (choices_.one_in(2)) {
      ports.remove_child(ports.find_child_by_attribute("id", edge.attribute("to-port").value()));
      edge.parent().remove_child(edge);
      return;
    }
    const size_t id = 100 + choices_.below(100);
    ports.append_child("port").append_attribute("id").set_value(id);
    const Element added = edge.parent().append_copy(edge);
    added.attribute("to-port").set_value(id);
    take_from_anywhere(added);
  }

  void remove_or_repeat() {
    const Element element = pick("/*//*").node();
    if (choices_.one_in(2)) {
      element.parent().remove_child(element);
    } else {
      element.parent().append_copy(element);
    }
  }

  static inline Donors<Setting> donors_;
  pugi::xml_document& document_;
  std::string& weights_;
  Choices& choices_;
};

}  // namespace

std::string mutate_ir(std::string_view file, Choices& choices) {
  const std::string_view xml = file.substr(0, file.find(kEndOfXml));
  std::string weights(file.substr(std::min(xml.size() + 1, file.size())));
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size())) return std::string(file);
  IrMutation(document, weights, choices).apply();
  std::ostringstream changed;
  document.save(changed, "", pugi::format_raw | pugi::format_no_declaration);
  return changed.str() + kEndOfXml + weights;
}

}  // namespace tercel::fuzz
