#include "ov/layout.h"

#include <algorithm>
#include <cctype>

#include "status.h"
#include "support/text.h"

namespace tercel::openvino::ov {
namespace {

constexpr std::string_view kUnnamed = "?";
constexpr std::string_view kAnyNumber = "...";

bool is_name(std::string_view name) {
  return std::ranges::all_of(name, [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; });
}

}  // namespace

AxisNames::AxisNames(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) {
    for (const std::string_view name : split_list(text.substr(1, text.size() - 2))) names_.push_back(uppercase(name));
  } else {
    for (size_t at = 0; at < text.size(); at += names_.back().size()) {
      names_.push_back(uppercase(text.substr(at, text.substr(at).starts_with(kAnyNumber) ? kAnyNumber.size() : 1)));
    }
  }
  const auto is_sound = [&](const std::string& name) {
    return name == kUnnamed || ((is_name(name) || name == kAnyNumber) && std::ranges::count(names_, name) == 1);
  };
  require(names_.size() <= Shape::kMaxRank + 1 && std::ranges::all_of(names_, is_sound), "'{}' is not a layout", text);
}

std::string AxisNames::to_string() const {
  std::string list;
  for (const std::string& name : names_) list.append(list.empty() ? "" : ",").append(name);
  return '[' + list + ']';
}

Shape AxisNames::places_in(const AxisNames& other, int rank) const {
  const std::vector<std::string> mine = expanded(rank);
  const std::vector<std::string> theirs = other.expanded(rank);
  const auto has = [](const std::vector<std::string>& names, const std::string& name) {
    return name != kUnnamed && std::ranges::count(names, name) > 0;
  };
  Shape places;
  auto spare = theirs.begin();
  for (const std::string& name : mine) {
    if (has(theirs, name)) {
      places.push_back(std::ranges::find(theirs, name) - theirs.begin());
      continue;
    }
    spare = std::find_if(spare, theirs.end(), [&](const std::string& candidate) { return !has(mine, candidate); });
    require(name == kUnnamed || *spare == kUnnamed, "layouts {} and {} do not match", to_string(), other.to_string());
    places.push_back(spare++ - theirs.begin());
  }
  return places;
}

std::vector<std::string> AxisNames::expanded(int rank) const {
  std::vector<std::string> names = names_;
  const auto gap = std::ranges::find(names, kAnyNumber);
  const std::ptrdiff_t missing = rank + 1 - std::ssize(names);
  if (gap != names.end() && missing >= 0) names.insert(names.erase(gap), missing, std::string(kUnnamed));
  require(std::ssize(names) == rank, "layout {} does not suit {} dims", to_string(), rank);
  return names;
}

}  // namespace tercel::openvino::ov
