#include <algorithm>
#include <array>

#include "formats/onnx/operators.h"
#include "mutators.h"

namespace tercel::fuzz {
namespace {

// Field numbers of onnx.proto.
constexpr int kDims = 1, kDataType = 2, kRawData = 9;                  // Of a tensor.
constexpr int kInput = 1, kOutput = 2, kOperator = 4, kAttribute = 5;  // Of a node.
constexpr int kNode = 1, kGraphOutput = 12;                            // Of a graph.

/// The `TensorProto.DataType`s that Tercel has.
constexpr std::array kDataTypes{1, 1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16};

/// A field, and the message that it is in.
struct Site {
  Field* parent;
  Field* field;

  bool is(Kind kind, std::uint32_t number) const { return parent->kind == kind && field->number == number; }
  bool is_size() const { return is(Kind::tensor, kDims) || is(Kind::dimension, 1); }
  bool is_data_type() const { return is(Kind::tensor, kDataType) || is(Kind::tensor_type, 1); }
  bool defines_value() const { return is(Kind::node, kOutput) || is(Kind::tensor, 8) || is(Kind::value_info, 1); }
  auto position() const { return parent->fields.begin() + (field - parent->fields.data()); }

  /// Fields from one place can stand in for each other.
  std::string place() const { return fmt::format("{} {}", static_cast<int>(parent->kind), field->number); }
};

void collect(Field& message, std::vector<Site>& sites) {
  for (Field& field : message.fields) {
    sites.push_back({&message, &field});
    collect(field, sites);
  }
}

std::optional<DType> dtype_of_tensor(Field& tensor) {
  const Field* type = tensor.find(kDataType);
  if (type == nullptr || std::ranges::count(kDataTypes, type->integer) == 0) return std::nullopt;
  return onnx::to_dtype(type->integer);
}

/// Gives each tensor as many bytes as its shape and type call for.
void refit_tensors(Field& message) {
  for (Field& field : message.fields) refit_tensors(field);
  if (message.kind != Kind::tensor) return;
  std::vector<std::int64_t> shape;
  for (const Field& field : message.fields) {
    if (field.number == kDims) shape.push_back(field.integer);
  }
  Field* data = message.find(kRawData);
  if (const auto dtype = dtype_of_tensor(message); dtype && data != nullptr) refit(data->bytes, *dtype, shape);
}

/// One change to a message. Each kind does nothing where it finds nothing to change.
class MessageMutation {
 public:
  MessageMutation(Field& message, Choices& choices) : choices_(choices) { collect(message, sites_); }

  void apply() {
    static constexpr std::array kChanges{&MessageMutation::change_number,    &MessageMutation::change_attribute,
                                         &MessageMutation::change_attribute, &MessageMutation::change_element,
                                         &MessageMutation::change_element,   &MessageMutation::change_size,
                                         &MessageMutation::change_size,      &MessageMutation::make_huge,
                                         &MessageMutation::change_type,      &MessageMutation::change_operator,
                                         &MessageMutation::rewire,           &MessageMutation::remove_or_repeat,
                                         &MessageMutation::remove_or_repeat, &MessageMutation::graft,
                                         &MessageMutation::add_attribute,    &MessageMutation::append_node};
    if (sites_.empty()) return;
    donate();
    (this->*choices_.among(kChanges))();
  }

 private:
  std::optional<Site> pick(const auto& suits) {
    std::vector<Site> suitable;
    std::ranges::copy_if(sites_, std::back_inserter(suitable), suits);
    return suitable.empty() ? std::nullopt : std::optional(choices_.among(suitable));
  }

  std::optional<Site> pick(Kind kind, std::uint32_t number) {
    return pick([&](const Site& site) { return site.is(kind, number); });
  }

  void donate() {
    const Site& any = choices_.among(sites_);
    donors_.add(any.place(), *any.field, choices_);
    if (const auto node = pick(Kind::graph, kNode)) donors_.add("node", *node->field, choices_);
    if (const auto attribute = pick(Kind::node, kAttribute);
        attribute && attribute->parent->find(kOperator) != nullptr) {
      donors_.add("of " + attribute->parent->find(kOperator)->bytes, *attribute->field, choices_);
    }
  }

  void change(Field& number) {
    number.integer = choices_.integer(number.integer);
    number.real = choices_.real();
  }

  void change_number() {
    if (const auto site = pick([](const Site& any) { return any.field->kind < Kind::bytes; })) change(*site->field);
  }

  void change_attribute() {
    const auto is_value = [](const Site& site) {
      return site.parent->kind == Kind::attribute && site.field->kind < Kind::bytes && site.field->number != 20;
    };
    if (const auto site = pick(is_value)) return change(*site->field);
    change_number();
  }

  void change_element() {
    const auto site = pick(Kind::tensor, kRawData);
    if (!site) return change_number();
    if (const auto dtype = dtype_of_tensor(*site->parent)) choices_.change_element(site->field->bytes, *dtype);
  }

  /// Usually in all tensors that have it, so that they still fit each other.
  void replace(bool (Site::*suits)() const, std::int64_t value) {
    const auto chosen = pick([&](const Site& site) { return (site.*suits)(); });
    if (!chosen) return;
    const std::int64_t old = std::exchange(chosen->field->integer, value);
    if (choices_.one_in(3)) return;
    for (const Site& site : sites_) {
      if ((site.*suits)() && site.field->integer == old) site.field->integer = value;
    }
  }

  void change_size() { replace(&Site::is_size, choices_.one_in(4) ? choices_.integer(1) : choices_.size()); }
  /// With another size of 0, such a tensor takes no memory, and so gets past the limit.
  void make_huge() {
    replace(&Site::is_size, choices_.huge_size());
    if (!choices_.one_in(4)) replace(&Site::is_size, 0);
  }

  void change_type() { replace(&Site::is_data_type, choices_.among(kDataTypes)); }

  void change_operator() {
    const auto site = pick(Kind::node, kOperator);
    const std::string& name = choices_.among(onnx::operators().entries()).first;
    if (site) site->field->bytes = name.substr(name.rfind('.') + 1);
  }

  std::string any_value() {
    const auto site = pick([](const Site& any) { return any.defines_value(); });
    return site && !choices_.one_in(8) ? site->field->bytes : "";
  }

  void rewire() {
    if (const auto site = pick(Kind::node, choices_.one_in(6) ? kOutput : kInput)) site->field->bytes = any_value();
  }

  void remove_or_repeat() {
    const Site& site = choices_.among(sites_);
    if (choices_.one_in(2)) {
      site.parent->fields.erase(site.position());
    } else {
      site.parent->fields.insert(site.position(), Field(*site.field));
    }
  }

  void graft() {
    const Site& site = choices_.among(sites_);
    const Field* donor = donors_.find(site.place(), choices_);
    if (donor == nullptr) return;
    if (choices_.one_in(2)) {
      *site.field = *donor;
    } else {
      site.parent->fields.insert(site.position(), *donor);
    }
  }

  void add_attribute() {
    const auto site = pick(Kind::node, kOperator);
    if (!site) return graft();
    if (const Field* donor = donors_.find("of " + site->field->bytes, choices_)) site->parent->fields.push_back(*donor);
  }

  /// Puts a node behind one of a graph's outputs, which is how rewrites and fusion get something to do.
  void append_node() {
    const auto output = pick(Kind::graph, kGraphOutput);
    const Field* donor = donors_.find("node", choices_);
    if (!output || donor == nullptr || output->field->find(1) == nullptr) return;
    std::string& name = output->field->find(1)->bytes;
    Field node = *donor;
    for (Field& field : node.fields) {
      if (field.number == kInput) field.bytes = &field == node.find(kInput) ? name : any_value();
      if (field.number == kOutput) field.bytes = fmt::format("v{}", choices_.below(1000));
    }
    if (const Field* result = node.find(kOutput)) name = result->bytes;
    output->parent->fields.push_back(std::move(node));
  }

  static inline Donors<Field> donors_;
  Choices& choices_;
  std::vector<Site> sites_;
};

}  // namespace

std::string mutate_message(std::string_view bytes, Kind kind, Choices& choices) {
  std::optional<Field> message = parse_message(bytes, kind);
  if (!message) return std::string(bytes);
  const std::string before = serialize(*message);
  for (int attempt = 0; attempt < 4; ++attempt) {
    MessageMutation(*message, choices).apply();
    if (!choices.one_in(16)) refit_tensors(*message);
    if (std::string after = serialize(*message); after != before) return after;
  }
  return std::string(bytes);
}

}  // namespace tercel::fuzz
