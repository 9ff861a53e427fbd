// Operators with bodies. Loops run on the host, one run of the body for each iteration, and are never unrolled.

#include <algorithm>

#include "base/elements.h"
#include "base/memory_budget.h"
#include "formats/ir/bodies.h"
#include "formats/ir/operators/families.h"
#include "graph/value_count.h"
#include "reference/reference.h"

namespace tercel::ir {
namespace {

Body branch(const SourceNode& node, const Tensor& condition) {
  Body body = body_of(node, is_true(condition) ? "then_" : "else_");
  require(std::ranges::all_of(body.inputs, &Link::is_whole_input), "a branch cannot iterate");
  return body;
}

/// A branch's results, in the order of the layer's outputs.
template <class T>
std::vector<T> outputs_of(const Body& body, const std::vector<T>& results) {
  std::vector<T> outputs;
  outputs.reserve(body.outputs.size());
  for (const Link& link : body.outputs) outputs.push_back(results[link.inner]);
  return outputs;
}

Lowered lower_if(NodeLowering& node, Data /*data*/) {
  const Body body = branch(node.source(), node.elements_of(node.input(0)));
  std::vector<Traced> arguments;
  arguments.reserve(body.inputs.size());
  for (const Link& link : body.inputs) arguments.push_back(node.traced(link.outer));
  return Lowered::exactly(outputs_of(body, node.call(body.graph, arguments)));
}

std::vector<Datum> execute_if(const HostCall& call, Data /*data*/) {
  const Body body = branch(call.node, call.tensor(0));
  std::vector<Datum> arguments;
  arguments.reserve(body.inputs.size());
  for (const Link& link : body.inputs) arguments.push_back(call.inputs[link.outer]);
  return outputs_of(body, call.run(body.graph, std::move(arguments)));
}

/// An input that is cut along an axis, into a part for each iteration.
class Parts {
 public:
  Parts(const Tensor& whole, const Link& link) : whole_(weight(whole)), link_(link) {
    const int64_t length = whole_.dim(link.axis);
    if (length == 0) return;
    // Both bounds are included, so the last element is -1.
    const auto resolve = [&](int64_t bound) {
      return std::clamp<int64_t>(bound < 0 ? bound + length : bound, 0, length - 1);
    };
    count_ = (std::abs(resolve(link.end) - resolve(link.start)) + 1) / link.part_size;
    first_ = link.stride > 0 ? resolve(link.start) : resolve(link.start) + 1 - link.part_size;
  }

  int64_t count() const { return count_; }

  Tensor operator[](int64_t iteration) const {
    return reference::evaluate(slice(whole_, link_.axis, first_ + iteration * link_.stride, link_.part_size));
  }

 private:
  Value whole_;
  Link link_;
  int64_t first_ = 0;
  int64_t count_ = 0;
};

/// The outputs of a loop that never ran: a carried value as it came, and anything else with no elements.
Tensor without_iterations(const SourceNode& node, const Body& body, const Link& output,
                          std::span<const Datum> arguments) {
  const auto carried = std::ranges::find(body.back_edges, output.inner, &Link::outer);
  if (output.stride == 0 && carried != body.back_edges.end() && body.inputs[carried->inner].is_whole_input()) {
    return std::get<Tensor>(arguments[carried->inner]);
  }
  TensorType type = declared_output_type(node, output.outer);
  if (output.stride != 0) type.shape[resolve_axis(output.axis, type.shape.rank())] = 0;
  require(type.shape.elements() == 0, "output {} has no value, since the loop never ran", output.outer);
  return {type.dtype, type.shape};
}

std::vector<Datum> iterate(const HostCall& call, int64_t limit) {
  const Body body = body_of(call.node, "");
  std::vector<Datum> arguments(body.inputs.size());
  std::vector<std::pair<int64_t, Parts>> sliced;
  for (const Link& link : body.inputs) {
    if (link.is_whole_input()) arguments[link.inner] = call.tensor(link.outer);
    if (link.stride == 0) continue;
    sliced.emplace_back(link.inner, Parts(call.tensor(link.outer), link));
    limit = std::min(limit, sliced.back().second.count());
  }
  require(limit < INT64_MAX || body.condition, "nothing ends the loop");

  const auto counter = std::ranges::find(body.inputs, Link::kNone, &Link::outer);
  std::vector<std::vector<Value>> collected(body.outputs.size());
  for (int64_t iteration = 0; iteration < limit; ++iteration) {
    for (const auto& [parameter, parts] : sliced) arguments[parameter] = parts[iteration];
    if (counter != body.inputs.end()) {
      const TensorType& type = counter_type(call.node);
      arguments[counter->inner] = converted(to_tensor<int64_t>({iteration}, type.shape), type.dtype);
    }
    const std::vector<Datum> results = call.run(body.graph, arguments);
    for (const Link& link : body.back_edges) arguments[link.inner] = results[link.outer];
    for (const Link& link : body.outputs) {
      if (link.stride == 0) collected[link.outer].clear();
      collected[link.outer].push_back(weight(std::get<Tensor>(results[link.inner])));
      require_room(std::ssize(collected[link.outer]), collected.size() * kBytesOfValue);
    }
    if (body.condition && !is_true(std::get<Tensor>(results[*body.condition]))) break;
  }

  std::vector<Datum> outputs;
  for (const Link& link : body.outputs) {
    std::vector<Value>& parts = collected[link.outer];
    if (link.stride < 0) std::ranges::reverse(parts);
    if (parts.empty()) {
      outputs.emplace_back(without_iterations(call.node, body, link, arguments));
    } else {
      outputs.emplace_back(reference::evaluate(link.stride == 0 ? parts[0] : concat(parts, link.axis)));
    }
  }
  return outputs;
}

std::vector<Datum> loop(const HostCall& call, Data /*data*/) {
  const int64_t count = only_integer(call.tensor(0), "the count");
  if (!is_true(call.tensor(1))) return iterate(call, 0);
  return iterate(call, count < 0 ? INT64_MAX : count);
}

}  // namespace

void add_control_flow(OperatorTable& table) {
  table.add("If", lower_if, execute_if);
  table.add("Loop", nullptr, loop);
  table.add("TensorIterator", nullptr, [](const HostCall& call, Data) { return iterate(call, INT64_MAX); });
}

}  // namespace tercel::ir
