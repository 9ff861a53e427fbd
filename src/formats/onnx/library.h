#pragma once

#include <map>
#include <tuple>

#include "formats/onnx/proto.h"
#include "lowering/source.h"
#include "tercel/operators.h"

namespace tercel::onnx {

/// What the nodes of one model can call: the user's operators, Tercel's, and last the model's own functions.
class Library {
 public:
  /// Throws, listing them all, if the model calls anything else.
  Library(const ModelProto& model, const Operators& added);

  /// Null unless the node calls one of the user's operators. `function` is as for `version`.
  const Operators::Entry* find_custom(const NodeProto& node, const FunctionProto* function) const;

  /// Null unless the node calls one of Tercel's operators.
  static const SourceOperator* find_operator(const NodeProto& node);

  /// Null unless the model defines a function by the node's name.
  const FunctionProto* find_function(const NodeProto& node) const;

  /// The version of the node's domain. `function` is the one whose body the node is in, if any.
  int version(const NodeProto& node, const FunctionProto* function) const;

 private:
  void require_all_known() const;

  using FunctionName = std::tuple<std::string_view, std::string_view, std::string_view>;

  const ModelProto& model_;
  const Operators& added_;
  std::map<FunctionName, const FunctionProto*> functions_;
  std::map<std::pair<const FunctionProto*, std::string_view>, int> versions_;
};

}  // namespace tercel::onnx
