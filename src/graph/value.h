#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "graph/ops.h"

namespace tercel {

/// The result of a core operator applied to other values, with a concrete type and shape.
///
/// Values are immutable and share their operands, so a rewrite builds new ones and what is unused vanishes by itself.
/// A value that depends on no input is a constant. It stays a recipe until someone needs its elements, and its
/// fingerprint names it across lowerings; that is how plans share folded weights without ever reading them.
class Value {
 public:
  /// No value.
  Value() = default;

  /// Applies the operator's shape rule, which throws if the operands do not suit it.
  Value(Op op, std::vector<Value> operands);

  explicit operator bool() const { return node_ != nullptr; }

  const Op& op() const { return node_->op; }
  Operands operands() const { return node_->operands; }
  const Value& operand(size_t index) const { return node_->operands[index]; }

  /// The operator, if it is a `T`.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&node_->op);
  }

  const TensorType& type() const { return node_->type; }
  DType dtype() const { return node_->type.dtype; }
  const Shape& shape() const { return node_->type.shape; }
  int rank() const { return shape().rank(); }
  int64_t elements() const { return node_->elements; }

  /// A negative axis counts from the end. Throws if there is no such axis.
  int64_t dim(int64_t axis) const { return shape()[resolve_axis(axis, rank())]; }

  bool is_constant() const { return node_->constant; }

  /// Equal for values that are made in the same way from the same things.
  const Fingerprint& fingerprint() const { return node_->fingerprint; }

  /// The model's name for the node that this value came from.
  std::string_view origin() const { return node_->origin; }

  /// Gives `origin`, which must outlive the value, to it and to all that lead to it and have none yet.
  /// Constants are passed over, since threads share them.
  void attribute_to(std::string_view origin) const;

  /// A literal that stands for this constant, fingerprint and all; `elements` is what the constant comes to.
  Value folded_to(Tensor elements) const;

  /// Tells nodes apart, as `==` does.
  const void* id() const { return node_.get(); }
  friend bool operator==(const Value& a, const Value& b) { return a.node_ == b.node_; }

 private:
  struct Node {
    Node(Op&& made_by, std::vector<Value>&& made_from);
    ~Node();

    std::vector<Value> operands;
    Fingerprint fingerprint;
    std::string_view origin;
    bool constant = false;
    int64_t elements = 0;
    TensorType type;
    Op op;
  };

  std::shared_ptr<Node> node_;
};

inline std::string to_string(const Value& value) { return to_string(value.type()); }

}  // namespace tercel

template <>
struct fmt::formatter<tercel::Value> : tercel::FormatsAsString {};
