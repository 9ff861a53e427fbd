// Operators that read or write at places that a tensor names.

#include "lowering/compose/indexing.h"

#include <optional>

#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::onnx {
namespace {

using namespace compose;

int64_t axis_of(Node& node) { return node.get<int64_t>("axis", 0); }

Value scatter(Node& node, const Value& x, const Value& indices, const Value& updates, int64_t axis) {
  const auto kind = choice<std::optional<ScatterKind>>(node, "reduction",
                                                       {{"none", ScatterKind::replace},
                                                        {"add", ScatterKind::add},
                                                        {"mul", ScatterKind::mul},
                                                        {"min", ScatterKind::min},
                                                        {"max", ScatterKind::max},
                                                        {"mean", std::nullopt}});
  return kind ? scatter_elements(*kind, x, indices, updates, axis) : scatter_mean(x, indices, updates, axis);
}

Value lower_scatter_elements(Node& node) {
  return scatter(node, node.input(0), node.input(1), node.input(2), axis_of(node));
}

Value lower_scatter_nd(Node& node) {
  const RowScatter rows = as_row_scatter(node.input(0), node.input(1), node.input(2));
  return reshape(scatter(node, rows.x, rows.indices, rows.updates, 0), node.exact_input(0).shape());
}

Value lower_gather_nd(Node& node) {
  return gather_nd(node.input(0), node.input(1), node.get<int64_t>("batch_dims", 0));
}

Value lower_tensor_scatter(Node& node) {
  const Value cache = node.input(0);
  const Value update = node.input(1);
  const int axis = resolve_axis(node.get<int64_t>("axis", -2), cache.rank());
  require(update.shape() == with_dim(cache.shape(), axis, update.dim(axis)), "{} is no update for {}", update, cache);
  Value places = positions_along(axis, cache.rank(), update.dim(axis));
  if (node.has_input(2)) places = places + aligned_at(node.input(2), 0, cache.rank());
  if (choice<bool>(node, "mode", {{"linear", false}, {"circular", true}})) {
    places = binary(BinaryKind::mod, places, scalar_like(static_cast<double>(cache.dim(axis)), places));
  }
  return scatter_elements(ScatterKind::replace, cache, broadcast(places, update.shape()), update, axis);
}

Value lower_max_unpool(Node& node) {
  const Value x = node.input(0);
  const Value places = node.input(1);
  require(places.shape() == x.shape(), "indices {} do not have the shape of {}", places, x);
  const Shape shape = node.has_input(2)
                          ? to_dims(node.integers(2))
                          : joined({x.dim(0), x.dim(1)}, lengths_before(spatial_shape(x), pooling_of(node)));
  const Value empty = full({shape.elements()}, 0, x.dtype());
  return reshape(scatter_elements(ScatterKind::replace, empty, flat(places), flat(x), 0), shape);
}

Lowered lower_one_hot(Node& node) {
  const int64_t depth = table_size(node.integer(1));
  const Value values = flat(node.input(2));
  require(values.elements() == 2, "expected the values for off and on, got {}", values);
  const Value hot = one_hot(node.input(0), depth, node.get<int64_t>("axis", -1), /*negatives_wrap=*/true);
  const Value y = select(hot, slice(values, 0, 1, 1), slice(values, 0, 0, 1));
  return Lowered::exactly({narrowed(y, node.exact_input(2).dtype())});
}

Value lower_reverse_sequence(Node& node) {
  return reverse_sequences(node.input(0), node.input(1), node.get<int64_t>("time_axis", 0),
                           node.get<int64_t>("batch_axis", 1));
}

}  // namespace

void add_indexing(OperatorTable& table) {
  table.add("Gather", [](Node& node) { return gather(node.input(0), node.input(1), axis_of(node)); });
  table.add("GatherElements", [](Node& node) { return gather_elements(node.input(0), node.input(1), axis_of(node)); });
  table.add("GatherND", lower_gather_nd);
  table.add("MaxUnpool", lower_max_unpool);
  table.add("OneHot", lower_one_hot);
  table.add("ReverseSequence", lower_reverse_sequence);
  table.add("Scatter", lower_scatter_elements);
  table.add("ScatterElements", lower_scatter_elements);
  table.add("ScatterND", lower_scatter_nd);
  table.add("TensorScatter", lower_tensor_scatter);
}

}  // namespace tercel::onnx
