#pragma once

// A layer with a body says in a <port_map> how the two are connected. The reader stores that in the node as lists of
// integers, beside the body, and these functions are the two ends of that encoding.

#include <optional>
#include <vector>

#include "formats/ir/topology.h"

namespace tercel::ir {

/// Connects one of a layer's inputs to a parameter of its body, or a result of its body to one of its outputs.
struct Link {
  static constexpr int64_t kNone = -1;

  int64_t outer = kNone;  ///< `kNone` for a loop's counter.
  int64_t inner = 0;
  /// Unless this is 0, each iteration has its own part along `axis`, from the end if this is negative.
  int64_t stride = 0;
  int64_t axis = 0;
  int64_t part_size = 1;
  int64_t start = 0;
  int64_t end = -1;

  bool is_whole_input() const { return outer != kNone && stride == 0; }
};

struct Body {
  const SourceGraph& graph;
  std::vector<Link> inputs;          ///< One for each of the graph's inputs, in order.
  std::vector<Link> outputs;         ///< One for each of the layer's outputs, in order.
  std::vector<Link> back_edges;      ///< After each iteration, result `outer` becomes parameter `inner`.
  std::optional<int64_t> condition;  ///< The result that says whether a loop goes on.
};

/// `prefix` is "then_", "else_" or empty, as in the file.
void attach_body(const Layer& layer, const std::string& prefix, const Topology& inner, SourceGraph graph,
                 SourceNode& node);
Body body_of(const SourceNode& node, const std::string& prefix);

/// The types that the file gives a loop's counter and its outputs, with 0 for sizes that it leaves open.
const TensorType& counter_type(const SourceNode& node);
const TensorType& declared_output_type(const SourceNode& node, int64_t output);

}  // namespace tercel::ir
