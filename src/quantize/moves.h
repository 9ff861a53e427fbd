#pragma once

#include "quantize/code_groups.h"

namespace tercel::quantize {

/// The inputs whose elements a move picks from.
inline std::span<const std::string_view> moved_by(const NodeProto& move) {
  return std::span(move.inputs).first(move.op == "Concat" ? move.inputs.size() : 1);
}

/// Whether a node only picks elements, and is worth running on codes.
bool is_move(const NodeProto& node, const Survey& survey);

/// Sets the axes and channels of a group that has only names and nodes so far. Returns false if the moves mix the
/// sources' channels, so that some reader would have no axis for its scales.
bool trace_channels(CodeGroup& group, const Survey& survey);

}  // namespace tercel::quantize
