#include "description.h"

#include <fstream>
#include <protozero/pbf_reader.hpp>
#include <set>

#include "tercel/network.h"

// The numbers are the field numbers of onnx.proto.

namespace tercel::ort {
namespace {

/// Every occurrence of a field that holds a message or text.
std::vector<std::string_view> all(std::string_view message, protozero::pbf_tag_type field) {
  std::vector<std::string_view> found;
  if (message.empty()) return found;
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next(field, protozero::pbf_wire_type::length_delimited);) {
    const protozero::data_view view = reader.get_view();
    found.emplace_back(view.data(), view.size());
  }
  return found;
}

std::string_view one(std::string_view message, protozero::pbf_tag_type field) {
  const std::vector<std::string_view> found = all(message, field);
  return found.empty() ? "" : found.back();
}

int64_t integer(std::string_view message, protozero::pbf_tag_type field, int64_t otherwise) {
  protozero::pbf_reader reader(message.data(), message.size());
  return reader.next(field, protozero::pbf_wire_type::varint) ? reader.get_int64() : otherwise;
}

TensorInfo declared_type(std::string_view value_info) {
  const std::string_view tensor = one(one(value_info, 2), 1);
  TensorInfo info{.type = static_cast<ElementType>(integer(tensor, 1, 0)), .has_shape = !all(tensor, 2).empty()};
  for (const std::string_view dim : all(one(tensor, 2), 1)) {
    info.dims.push_back(std::max(integer(dim, 1, kDynamic), kDynamic));
    info.symbols.emplace_back(one(dim, 2));
  }
  return info;
}

Description read(std::string_view model) {
  const std::string_view graph = one(model, 7);
  if (graph.empty()) return {};
  Description result{.is_onnx = true};
  Metadata& metadata = result.metadata;
  metadata.producer = one(model, 2);
  metadata.domain = one(model, 4);
  metadata.version = integer(model, 5, metadata.version);
  metadata.description = one(model, 6);
  metadata.graph_name = one(graph, 2);
  metadata.graph_description = one(graph, 10);

  for (const int inputs_outputs_and_inner : {11, 12, 13}) {
    for (const std::string_view value : all(graph, inputs_outputs_and_inner))
      result.declared.emplace(one(value, 1), declared_type(value));
  }
  const bool lists_every_weight = integer(model, 1, 0) < 4;
  std::set<std::string_view> initializers;
  for (const std::string_view tensor : all(graph, 5)) initializers.insert(one(tensor, 8));
  for (const std::string_view input : all(graph, 11)) {
    const std::string_view name = one(input, 1);
    if (!initializers.contains(name)) {
      result.inputs.emplace_back(name);
    } else if (!lists_every_weight) {
      result.overridable.emplace_back(name);
    }
  }
  return result;
}

}  // namespace

Description describe_model(std::string_view bytes) {
  try {
    return read(bytes);
  } catch (const protozero::exception&) {  // The engine says what is wrong, unless this is another of its formats.
    return {};
  }
}

Description describe_model_file(const std::filesystem::path& path) {
  std::error_code unreadable;  // The engine says why.
  const size_t size = file_size(path, unreadable);
  if (unreadable) return {};
  std::string bytes(size, '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return describe_model(bytes);
}

}  // namespace tercel::ort
