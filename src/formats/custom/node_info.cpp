#include "formats/ir/data.h"
#include "support/text.h"
#include "tercel/operators.h"

namespace tercel {
namespace {

using Integers = std::vector<int64_t>;
using Numbers = std::vector<double>;
using Texts = std::vector<std::string>;

constexpr const char* kTypeNames[] = {"an integer",        "a number",          "a string", "a list of integers",
                                      "a list of numbers", "a list of strings", "a tensor", "untyped text"};
static_assert(std::size(kTypeNames) == std::variant_size_v<NodeInfo::Attribute>);

template <class... Types>
bool is_one_of(const NodeInfo::Attribute& attribute) {
  return (std::holds_alternative<Types>(attribute) || ...);
}

/// IR's text, as the kind of thing that `like` is if it spells one.
NodeInfo::Attribute spelled(const std::string& text, const NodeInfo::Attribute& like) {
  if (is_one_of<std::string>(like)) return text;
  if (text.empty()) return Integers();
  if (is_one_of<Texts>(like)) {
    const std::vector<std::string_view> items = split_list(text);
    return Texts(items.begin(), items.end());
  }
  const Attribute parsed = ir::parse_attribute(text);
  const auto unless_single = [&]<class T>(const std::vector<T>& list) {
    return list.size() == 1 ? NodeInfo::Attribute(list[0]) : NodeInfo::Attribute(list);
  };
  if (const auto* integers = std::get_if<Integers>(&parsed)) return unless_single(*integers);
  if (const auto* numbers = std::get_if<Numbers>(&parsed)) return unless_single(*numbers);
  return text;
}

/// `value` as the kind of thing that `like` is, where that loses nothing.
NodeInfo::Attribute widened(NodeInfo::Attribute value, const NodeInfo::Attribute& like) {
  if (is_one_of<double, Numbers>(like)) {
    if (const auto* one = std::get_if<int64_t>(&value)) value = static_cast<double>(*one);
    if (const auto* many = std::get_if<Integers>(&value)) value = Numbers(many->begin(), many->end());
  }
  if (is_one_of<Integers>(like) && is_one_of<int64_t>(value)) return Integers{std::get<int64_t>(value)};
  if (is_one_of<Numbers>(like) && is_one_of<double>(value)) return Numbers{std::get<double>(value)};
  if (is_one_of<Texts>(like) && is_one_of<std::string>(value)) return Texts{std::get<std::string>(value)};
  if (is_one_of<Texts>(like) && is_one_of<Integers>(value) && std::get<Integers>(value).empty()) return Texts();
  return value;
}

}  // namespace

NodeInfo::Attribute NodeInfo::convert(std::string_view attribute, const Attribute& like) const {
  const auto found = attributes.find(attribute);
  require_well_formed(found != attributes.end(), "attribute '{}' is missing", attribute);
  if (found->second.index() == like.index()) return found->second;
  const auto* untyped = std::get_if<Untyped>(&found->second);
  const Attribute given = untyped ? spelled(untyped->text, like) : found->second;
  Attribute value = widened(given, like);
  require_well_formed(value.index() == like.index(), "attribute '{}' should be {}, but is {}", attribute,
                      kTypeNames[like.index()], kTypeNames[given.index()]);
  return value;
}

}  // namespace tercel
