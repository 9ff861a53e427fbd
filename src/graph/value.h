#pragma once

#include <array>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "graph/ops.h"

namespace tercel {

/// The result of a core operator applied to other values, with a concrete type and shape.
///
/// Values are immutable and share their operands, so a rewrite builds new ones and what is unused vanishes by itself.
/// A value that depends on no input is a constant. It stays lazy until someone needs its elements, and its
/// fingerprint names it across lowerings; that is how plans share folded weights without ever reading them.
class Value {
 public:
  /// No value.
  Value() = default;

  /// Applies the operator's shape rule, which throws if the operands do not suit it.
  Value(Op op, std::initializer_list<Value> operands) : Value(std::move(op), Operands(operands)) {}
  Value(Op op, Operands operands);

  explicit operator bool() const { return node_ != nullptr; }

  const Op& op() const;
  Operands operands() const;
  const Value& operand(size_t index) const;

  /// The operator, if it is a `T`.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&op());
  }

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return shape().rank(); }
  int64_t elements() const;

  /// A negative axis counts from the end. Throws if there is no such axis.
  int64_t dim(int64_t axis) const { return shape()[resolve_axis(axis, rank())]; }

  bool is_constant() const;

  /// Equal for values that are made in the same way from the same things.
  const Fingerprint& fingerprint() const;

  /// The model's name for the node that this value came from.
  std::string_view origin() const;

  /// Gives `origin`, which must outlive the value, to it and to all that lead to it and have none yet.
  /// Constants are passed over, since threads share them.
  void attribute_to(std::string_view origin) const;

  /// A literal that stands for this constant, fingerprint and all; `elements` is what the constant comes to.
  Value folded_to(Tensor elements) const;

  /// Tells nodes apart, as `==` does.
  const void* id() const { return node_.get(); }
  friend bool operator==(const Value& a, const Value& b) { return a.node_ == b.node_; }

 private:
  struct Node;

  std::shared_ptr<Node> node_;
};

struct Value::Node {
  Node(Op&& made_by, Operands made_from);
  ~Node();

  std::span<Value> operands;  ///< In one of these two:
  std::array<Value, 3> few;
  std::vector<Value> many;
  Fingerprint fingerprint;
  std::string_view origin;
  bool constant = false;
  int64_t elements = 0;
  TensorType type;
  Op op;
};

inline const Op& Value::op() const { return node_->op; }
inline Operands Value::operands() const { return node_->operands; }
inline const Value& Value::operand(size_t index) const { return node_->operands[index]; }
inline const TensorType& Value::type() const { return node_->type; }
inline int64_t Value::elements() const { return node_->elements; }
inline bool Value::is_constant() const { return node_->constant; }
inline const Fingerprint& Value::fingerprint() const { return node_->fingerprint; }
inline std::string_view Value::origin() const { return node_->origin; }

inline std::string to_string(const Value& value) { return to_string(value.type()); }

}  // namespace tercel

template <>
struct fmt::formatter<tercel::Value> : tercel::FormatsAsString {};
