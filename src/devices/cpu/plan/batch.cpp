#include "devices/cpu/plan/batch.h"

#include <algorithm>

#include "passes/rewrite.h"

namespace tercel::cpu {
namespace {

/// How many leading axes it takes to say which image an element belongs to.
int axes_of_batch(const Shape& shape, int64_t images) {
  int axes = 1;
  while (axes < shape.rank() && subrange(shape, 0, axes).elements() % images != 0) ++axes;
  return axes;
}

/// Whether `y` keeps to each place on the first `axes` axes of an operand, given that those keep their sizes.
bool keeps_places(const Value& y, size_t operand, int axes) {
  const auto spares = [&](const Dims& used) {
    return std::ranges::all_of(used, [&](int64_t axis) { return axis >= axes; });
  };
  if (is_elementwise(y) || y.as<Broadcast>() || y.as<Concat>() || y.as<Pad>() || y.as<Reduce>()) return true;
  if (y.as<Attention>()) return axes <= y.rank() - 2;
  if (y.as<MatMul>()) return axes <= y.rank() - (operand == 0 ? 1 : 2);
  if (operand > 0) return false;
  if (y.as<Lookup>()) return true;
  if (const auto* op = y.as<Transpose>()) return subrange(op->order, 0, axes) == all_axes(axes);
  if (const auto* op = y.as<Slice>()) return subrange(op->steps, 0, axes) == filled(axes, 1);
  if (const auto* op = y.as<Softmax>()) return op->axis >= axes;
  if (const auto* op = y.as<TopK>()) return op->axis >= axes;
  if (const auto* op = y.as<Gather>()) return op->axis >= axes;
  if (const auto* op = y.as<Normalize>()) return spares(op->axes);
  if (const auto* op = y.as<Resample>()) return spares(op->axes);
  if (const auto* op = y.as<Conv>(); op != nullptr && op->rows == Window() && op->columns == Window()) return axes <= 3;
  return axes == 1 && (y.as<Conv>() || y.as<ConvTranspose>() || y.as<Pool>());
}

bool keeps_images(const Value& y, size_t operand, int64_t images) {
  if (y.as<Reshape>() || y.as<ReadFrames>()) return true;
  const Shape& shape = y.operand(operand).shape();
  const int axes = axes_of_batch(shape, images);
  return y.rank() == shape.rank() && subrange(y.shape(), 0, axes) == subrange(shape, 0, axes) &&
         keeps_places(y, operand, axes);
}

}  // namespace

std::vector<bool> find_separate_images(const Graph& graph, int64_t images) {
  std::vector<bool> separate(graph.size());
  std::vector<bool> reads_batch(graph.size());
  for (Graph::Id id = 0; id < graph.size(); ++id) {
    const Value& value = graph[id];
    bool keeps = true;
    reads_batch[id] = value.as<Input>() && value.rank() > 0 && value.dim(0) == images;
    for (size_t index = 0; index < graph.operands(id).size(); ++index) {
      const Graph::Id operand = graph.operands(id)[index];
      if (!reads_batch[operand]) continue;
      reads_batch[id] = true;
      keeps = keeps && separate[operand] && keeps_images(value, index, images);
    }
    separate[id] = reads_batch[id] && keeps;
  }
  return separate;
}

}  // namespace tercel::cpu
