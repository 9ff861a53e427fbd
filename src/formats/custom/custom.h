#pragma once

// Users' operators, as the readers see them.

#include "lowering/source.h"
#include "tercel/operators.h"

namespace tercel::custom {

/// Follows a list of unsupported operators.
inline constexpr std::string_view kAdvice = "; you can add your own: see docs/custom-operators.md in Tercel's source";

/// The operator for an ONNX node whose domain has this version, or null.
const Operators::Entry* find(const Operators& operators, std::string_view domain, std::string_view name, int version);

/// The newest operator for an IR layer, or null. `opset`, the layer's, stands for a domain; unless that is to match
/// `exactly`, the name is enough. Throws if several domains have it.
const Operators::Entry* find_layer(const Operators& operators, std::string_view opset, std::string_view name,
                                   bool exactly);

/// Makes the node's kernel, and gives the node a meaning that calls it.
void attach_kernel(const Operators::Entry& entry, NodeInfo info, SourceNode& node);

/// A node's attributes but for its subgraphs, which it may not have.
decltype(NodeInfo::attributes) public_attributes(const SourceNode& node);

}  // namespace tercel::custom
