#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "commands.h"
#include "text.h"

namespace tercel::cli {
namespace {

using Rows = std::vector<std::pair<std::string, std::string>>;

void print_section(std::string_view title, const Rows& rows) {
  if (rows.empty()) return;
  std::size_t width = 0;
  for (const auto& [name, value] : rows) width = std::max(width, name.size());
  fmt::print("{}\n", title);
  for (const auto& [name, value] : rows) fmt::print("  {:<{}}  {}\n", name, width, value);
}

Rows port_rows(const std::vector<Port>& ports) {
  Rows rows;
  for (const Port& port : ports) rows.emplace_back(printable(port.name), describe(port));
  return rows;
}

/// Metadata can hold a thousand labels.
std::string abridge(std::string_view value) {
  std::size_t shown = 80;
  if (value.size() <= shown) return printable(value);
  while (shown > 0 && (value[shown] & 0xc0) == 0x80) --shown;  // Not inside a UTF-8 character.
  return fmt::format("{}... ({} bytes)", printable(value.substr(0, shown)), value.size());
}

}  // namespace

int inspect(const ModelArguments& model_arguments) {
  const Model model(load_network(model_arguments), model_arguments.options);
  print_section("inputs", port_rows(model.inputs()));
  print_section("outputs", port_rows(model.outputs()));
  Rows metadata;
  for (const auto& [key, value] : model.metadata()) metadata.emplace_back(printable(key), abridge(value));
  print_section("metadata", metadata);
  return 0;
}

}  // namespace tercel::cli
