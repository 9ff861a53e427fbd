#pragma once

// ONNX models and the manifests of saved networks, as trees of fields.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tercel::fuzz {

/// What a field holds.
enum class Kind {
  integer,
  float32,
  float64,
  bytes,
  integers,  ///< Only in a file: each becomes a field of its own.
  // The rest are messages.
  model,
  graph,
  function,
  node,
  attribute,
  tensor,
  sparse_tensor,
  value_info,
  type,
  tensor_type,
  shape,
  dimension,
  manifest,
  edit,
  port,
  flat,  ///< Any other, which has no messages in it.
};

struct Field {
  std::uint32_t number = 0;
  Kind kind = Kind::integer;
  std::int64_t integer = 0;
  double real = 0;
  std::string bytes;
  std::vector<Field> fields;

  bool is_message() const { return kind >= Kind::model; }

  /// The first of its fields with that number, or null.
  Field* find(std::uint32_t wanted);
};

/// Empty if the bytes are damaged.
std::optional<Field> parse_message(std::string_view bytes, Kind kind);

std::string serialize(const Field& message);

}  // namespace tercel::fuzz
