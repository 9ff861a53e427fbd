#pragma once

#include <string_view>
#include <vector>

#include "formats/onnx/operators/arguments.h"

namespace tercel::onnx {

using Attributes = decltype(SourceNode::attributes);

/// The operator set that fused and quantised operators are defined in terms of, whichever their own is.
inline constexpr int kDelegateVersion = 17;

/// Lowers a standard operator on behalf of `node`, which is defined in terms of it. An input may be no value.
std::vector<Value> delegate_all(Node& node, std::string_view op, const std::vector<Value>& inputs,
                                Attributes attributes, int version = kDelegateVersion);

/// The first output alone.
Value delegate(Node& node, std::string_view op, const std::vector<Value>& inputs, Attributes attributes,
               int version = kDelegateVersion);

/// With the attributes of `node`.
inline Value delegate(Node& node, std::string_view op, const std::vector<Value>& inputs) {
  return delegate(node, op, inputs, node.source().attributes);
}

/// `x` plus an input, if that is present.
inline Value plus_input(const Value& x, Node& node, size_t index) {
  return node.has_input(index) ? x + node.input(index) : x;
}

}  // namespace tercel::onnx
