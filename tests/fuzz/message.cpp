#include "message.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace tercel::fuzz {
namespace {

using enum Kind;

struct Declaration {
  Kind parent;
  std::uint32_t number;
  Kind kind;
};

/// From onnx.proto and docs/saved-networks.md: the fields with a length that are not plain bytes.
constexpr Declaration kDeclarations[] = {
    {model, 7, graph},
    {model, 8, flat},
    {model, 14, flat},
    {model, 25, function},
    {graph, 1, node},
    {graph, 5, tensor},
    {graph, 11, value_info},
    {graph, 12, value_info},
    {graph, 15, sparse_tensor},
    {function, 7, node},
    {function, 9, flat},
    {function, 11, attribute},
    {node, 5, attribute},
    {attribute, 5, tensor},
    {attribute, 6, graph},
    {attribute, 8, integers},
    {attribute, 22, sparse_tensor},
    {tensor, 1, integers},
    {tensor, 5, integers},
    {tensor, 7, integers},
    {tensor, 11, integers},
    {tensor, 13, flat},
    {sparse_tensor, 1, tensor},
    {sparse_tensor, 2, tensor},
    {sparse_tensor, 3, integers},
    {value_info, 2, type},
    {type, 1, tensor_type},
    {tensor_type, 2, shape},
    {shape, 1, dimension},
    {manifest, 2, flat},
    {manifest, 3, edit},
    {manifest, 4, flat},
    {edit, 2, port},
    {port, 2, integers},
    {port, 4, integers},
};

Kind declared(Kind parent, std::uint32_t number) {
  const auto* found = std::ranges::find_if(
      kDeclarations, [&](const Declaration& entry) { return entry.parent == parent && entry.number == number; });
  return found != std::end(kDeclarations) ? found->kind : bytes;
}

void read_fields(protozero::pbf_reader reader, Field& message) {
  using Wire = protozero::pbf_wire_type;
  while (reader.next()) {
    const std::uint32_t number = reader.tag();
    const Kind kind = declared(message.kind, number);
    std::vector<Field>& fields = message.fields;
    if (reader.wire_type() == Wire::varint) {
      fields.push_back({number, integer, reader.get_int64()});
    } else if (reader.wire_type() == Wire::fixed32) {
      fields.push_back({.number = number, .kind = float32, .real = reader.get_float()});
    } else if (reader.wire_type() == Wire::fixed64) {
      fields.push_back({.number = number, .kind = float64, .real = reader.get_double()});
    } else if (kind == integers) {
      for (const std::int64_t value : reader.get_packed_int64()) fields.push_back({number, integer, value});
    } else if (kind == bytes) {
      fields.push_back({.number = number, .kind = bytes, .bytes = reader.get_string()});
    } else {
      read_fields(reader.get_message(), fields.emplace_back(Field{number, kind}));
    }
  }
}

}  // namespace

Field* Field::find(std::uint32_t wanted) {
  const auto found = std::ranges::find(fields, wanted, &Field::number);
  return found != fields.end() ? &*found : nullptr;
}

std::optional<Field> parse_message(std::string_view bytes, Kind kind) {
  Field message{.kind = kind};
  try {
    read_fields({bytes.data(), bytes.size()}, message);
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return message;
}

std::string serialize(const Field& message) {
  std::string result;
  protozero::pbf_writer writer(result);
  for (auto field = message.fields.begin(); field != message.fields.end(); ++field) {
    if (message.kind == port && declared(port, field->number) == integers) {  // A manifest has them packed.
      std::vector<std::int64_t> list{field->integer};
      while (field + 1 != message.fields.end() && field[1].number == field->number) list.push_back((++field)->integer);
      writer.add_packed_int64(field->number, list.begin(), list.end());
      continue;
    }
    switch (field->kind) {
      case integer: writer.add_int64(field->number, field->integer); break;
      case float32: writer.add_float(field->number, static_cast<float>(field->real)); break;
      case float64: writer.add_double(field->number, field->real); break;
      default: writer.add_bytes(field->number, field->is_message() ? serialize(*field) : field->bytes);
    }
  }
  return result;
}

}  // namespace tercel::fuzz
