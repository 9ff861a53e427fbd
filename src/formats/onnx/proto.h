#pragma once

// The messages of onnx.proto, cut down to what inference needs. Text and tensors are views of the file's bytes.
// A message's `encoded` is all of it as the file has it, for writing it again. It is empty in one that was made.

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/shape.h"

namespace tercel::onnx {

/// How deep subgraphs and calls of functions may nest.
inline constexpr int kMaxNesting = 64;

using Names = std::vector<std::string_view>;
using TextPairs = std::vector<std::pair<std::string_view, std::string_view>>;

struct TensorProto {
  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;

  // The elements are in one of these.
  std::string_view bytes;                 ///< Little-endian: `raw_data`, or floats that are packed in one piece.
  std::vector<double> reals;              ///< Other floats.
  std::vector<std::string_view> varints;  ///< Runs of integers, or of half-precision numbers' bits.
  bool is_external = false;
  TextPairs external_data;
  std::string_view encoded;
};

struct SparseTensorProto {
  TensorProto values;
  TensorProto indices;
  std::vector<int64_t> dims;
};

struct ValueInfoProto {
  std::string_view name;
  bool is_tensor = true;
  int64_t data_type = 0;                     ///< 0 if it is not declared.
  std::optional<std::vector<int64_t>> dims;  ///< `kDynamic` for any that is not a fixed size.
  Names symbols;                             ///< For each of `dims`, the name of an open size, if it has one.
  std::string_view encoded;
};

struct GraphProto;

struct AttributeProto {
  std::string_view name;
  std::string_view reference;  ///< In a function's body: the attribute of the call that gives the value.
  std::variant<std::monostate, int64_t, double, std::string_view, std::vector<int64_t>, std::vector<double>, Names,
               std::shared_ptr<TensorProto>, std::shared_ptr<SparseTensorProto>, std::shared_ptr<GraphProto>>
      value;
  std::string_view encoded;

  GraphProto* graph() const {
    const auto* held = std::get_if<std::shared_ptr<GraphProto>>(&value);
    return held ? held->get() : nullptr;
  }
};

/// Here and below, the default domain is always "".
struct NodeProto {
  std::string_view name;  ///< If the file gives none, that of the first output, or else the operator's.
  std::string_view domain;
  std::string_view op;
  std::string_view overload;
  Names inputs;
  Names outputs;
  std::vector<AttributeProto> attributes;
};

struct GraphProto {
  std::string_view name;
  std::string_view description;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::vector<std::string_view> value_infos;  ///< Of inner tensors. Few models need them, so they are not yet parsed.
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparse_initializers;
  std::vector<NodeProto> nodes;  ///< Sorted, so that writers come before readers.
  Names outer_names;             ///< What the graph, or one inside it, reads but does not define.
};

struct OperatorSet {
  std::string_view domain;
  int64_t version = 0;
};

struct FunctionProto {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  std::vector<OperatorSet> operator_sets;
  std::vector<AttributeProto> defaults;
  GraphProto body;
  std::string_view encoded;
};

struct ModelProto {
  int64_t ir_version = 0;
  std::string_view producer;
  std::string_view domain;
  std::optional<int64_t> version;
  std::string_view description;
  std::vector<OperatorSet> operator_sets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
  TextPairs metadata;
};

/// Decodes a tensor's `varints`. Parsing does not, since they grow up to eightfold.
std::vector<int64_t> integers_of(const TensorProto& tensor);

/// Parses a graph's `value_infos`, leaving out any that is damaged.
std::vector<ValueInfoProto> inner_values_of(const GraphProto& graph);

ModelProto parse_model(std::string_view bytes);

}  // namespace tercel::onnx
