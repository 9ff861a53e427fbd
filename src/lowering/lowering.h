#pragma once

// What an operator's `lower` function works with.

#include <vector>

#include "graph/build.h"
#include "lowering/source.h"

namespace tercel {

/// A lowered node's outputs. Those that the node does not ask for may be left out or be extra.
struct Lowered {
  Lowered(Value output) { outputs.emplace_back(std::move(output)); }
  Lowered(std::initializer_list<Value> values) : outputs(values.begin(), values.end()) {}
  Lowered(const std::vector<Value>& values) : outputs(values.begin(), values.end()) {}

  /// Outputs whose types are meant as they are, such as a cast's, or which are not all tensors.
  static Lowered exactly(std::vector<Traced> outputs) {
    Lowered result = std::vector<Value>();
    result.outputs = std::move(outputs);
    result.exact = true;
    return result;
  }

  std::vector<Traced> outputs;
  bool exact = false;
};

/// Answers for the elements of values that are not constants.
class ElementSource {
 public:
  /// May abandon the lowering of the current node by throwing `DependsOnData`.
  virtual Tensor elements_of(const Value& value) = 0;

 protected:
  ~ElementSource() = default;
};

/// Not an error: the node needs data that the stage has yet to compute, so the stage ends before it.
struct DependsOnData {};

/// For lowering where there is no data at all.
struct NoElements final : ElementSource {
  Tensor elements_of(const Value& /*value*/) override { throw DependsOnData(); }
};

/// One source node with its inputs.
///
/// Half-precision models compute in f32: `input` widens such values, and an f32 output is given the type of the node's
/// first floating-point input again, nominally, unless the result is `Lowered::exactly`.
class NodeLowering {
 public:
  NodeLowering(const SourceNode& node, std::span<const Traced> edges, ElementSource& elements)
      : node_(node), edges_(edges), elements_(elements) {}

  const SourceNode& source() const { return node_; }
  int version() const { return node_.version; }

  bool has(std::string_view attribute) const { return node_.has(attribute); }
  template <class T>
  const T& get(std::string_view attribute) const {
    return node_.get<T>(attribute);
  }
  template <class T>
  T get(std::string_view attribute, std::type_identity_t<T> otherwise) const {
    return node_.get<T>(attribute, std::move(otherwise));
  }

  size_t input_count() const { return node_.inputs.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool has_input(size_t index) const { return !std::holds_alternative<std::monostate>(traced(index)); }
  bool wants_output(size_t index) const { return index < output_count() && node_.outputs[index] != kNoEdge; }

  /// Throws if that input is absent or a sequence.
  Value input(size_t index) const;
  std::vector<Value> inputs() const;

  /// An input in the model's own type.
  const Value& exact_input(size_t index) const;
  const std::vector<Value>& sequence(size_t index) const;
  const Traced& traced(size_t index) const;

  /// The elements of a value that decides a shape or a branch. If they depend on data, the stage is cut here, and the
  /// plan that follows is kept for those elements only.
  Tensor elements_of(const Value& value) const;
  std::vector<int64_t> integers(size_t index) const;
  std::vector<double> numbers(size_t index) const;
  /// For an input with exactly one element.
  int64_t integer(size_t index) const;
  double number(size_t index) const;

  /// Lowers a subgraph in place. The operator needs an `execute` too, for subgraphs that cannot be lowered in one
  /// piece.
  std::vector<Traced> call(const SourceGraph& graph, std::span<const Traced> arguments) const;

 private:
  const SourceNode& node_;
  std::span<const Traced> edges_;
  ElementSource& elements_;
};

/// No value if the input is absent.
inline Value optional_input(const NodeLowering& node, size_t index) {
  return node.has_input(index) ? node.input(index) : Value();
}

/// A half-precision value as f32; any other as it is.
Value widened(const Value& value);

/// For `Lowered::exactly`: a result with the type that it has in the model. From f32 to half precision, that is
/// nominal.
Value narrowed(const Value& value, DType dtype);

/// Lowers one node, reading its inputs from `edges` and writing its outputs there. Errors name the node.
void lower_node(const SourceNode& node, std::span<Traced> edges, ElementSource& elements);

}  // namespace tercel
