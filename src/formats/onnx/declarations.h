#pragma once

// What a graph declares of its tensors, as the public API shows it.

#include <unordered_map>

#include "formats/limits.h"
#include "formats/onnx/proto.h"
#include "tercel/network.h"
#include "tercel/operators.h"

namespace tercel::onnx {

/// `role` is "input" or "output".
Port to_port(const ValueInfoProto& info, std::string_view role);

/// Those of a graph's inputs, outputs and inner tensors, for custom operators.
class Declarations {
 public:
  explicit Declarations(const GraphProto& graph);

  /// Fills in the node's `declared`.
  void add_to(NodeInfo& node, GraphSize& size) const;

 private:
  std::unordered_map<std::string_view, ValueInfoProto> by_name_;
};

}  // namespace tercel::onnx
