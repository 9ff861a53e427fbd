// Reading and writing at places that a tensor gives, and finding such places.

#include "lowering/compose/indexing.h"
#include "formats/ir/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::ir {
namespace {

using namespace compose;

/// The first `batch_dims` axes of the data and of the indices go together.
Lowered gather_batches(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const Value indices = node.input(1);
  const int axis = resolve_axis(node.integer(2), x.rank());
  const int64_t given = data.integer("batch_dims", 0);
  if (given == 0) return gather(x, indices, axis);

  const int64_t shared = given < 0 ? given + indices.rank() : given;
  require(shared >= 0 && shared <= std::min(axis, indices.rank()) &&
              subrange(x.shape(), 0, shared) == subrange(indices.shape(), 0, shared),
          "{} and indices {} do not share {} axes", x, indices, given);
  const Shape own = subrange(indices.shape(), shared, indices.rank());
  const Value blocks = reshape(x, {elements_between(x, 0, shared), elements_between(x, shared, axis), x.dim(axis),
                                   elements_between(x, axis + 1, x.rank())});
  const Value places =
      broadcast(reshape(indices, {blocks.dim(0), 1, own.elements(), 1}), with_dim(blocks.shape(), 2, own.elements()));
  return reshape(gather_elements(blocks, places, 2),
                 joined(joined(subrange(x.shape(), 0, axis), own), subrange(x.shape(), axis + 1, x.rank())));
}

Lowered gather_by_coordinates(NodeLowering& node, Data data) {
  const int64_t shared = data.integer("batch_dims", 0);
  const Value y = gather_nd(node.input(0), node.input(1), shared);
  if (node.version() >= 8 || shared <= 1) return y;
  return reshape(y, joined({elements_between(y, 0, shared)}, subrange(y.shape(), shared, y.rank())));
}

Lowered scatter_by_coordinates(NodeLowering& node, Data data) {
  using enum ScatterKind;
  const auto kind = data.choice<ScatterKind>(
      "reduction", {{"none", replace}, {"sum", add}, {"sub", add}, {"prod", mul}, {"min", min}, {"max", max}});
  const Value updates = data.word("reduction", "none") == "sub" ? -node.input(2) : node.input(2);
  return scatter_nd(kind, node.input(0), node.input(1), updates);
}

Lowered scatter_slices(NodeLowering& node, Data /*data*/) {
  const Value x = node.input(0);
  const int axis = resolve_axis(node.integer(3), x.rank());
  const Value indices = aligned_at(flat(node.input(1)), axis, x.rank());
  const Shape shape = with_dim(x.shape(), axis, indices.elements());
  return scatter_elements(ScatterKind::replace, x, broadcast(indices, shape), reshape(node.input(2), shape), axis);
}

Lowered scatter_singly(NodeLowering& node, Data data) {
  using enum ScatterKind;
  Value x = node.input(0);
  const Value updates = node.input(2);
  const int64_t axis = node.integer(3);
  const auto into = [&](const Value& target, ScatterKind kind, const Value& values) {
    return scatter_elements(kind, target, node.input(1), broadcast(values, updates.shape()), axis);
  };
  const auto kind = data.choice<ScatterKind>(
      "reduction", {{"none", replace}, {"sum", add}, {"mean", add}, {"prod", mul}, {"min", min}, {"max", max}});
  const bool starts_from_data = data.flag("use_init_val", true);
  if (!starts_from_data && kind != replace) {
    // Any of the updates is a fair start for an extreme.
    x = into(x, replace, kind == add ? scalar_like(0, x) : kind == mul ? scalar_like(1, x) : updates);
  }
  const Value y = into(x, kind, updates);
  if (data.word("reduction", "none") != "mean") return y;
  const Value one = scalar_like(1, x);
  const Value counts = maximum(into(full(x.shape(), starts_from_data, x.dtype()), add, one), one);
  return is_float(x.dtype()) ? y / counts : floor_divide(y, counts);
}

Lowered top_k(NodeLowering& node, Data data) {
  const Value x = node.input(0);
  const int axis = resolve_axis(data.integer("axis"), x.rank());
  const int64_t count = std::min(node.integer(1), x.dim(axis));
  Value indices(TopK{axis, count, data.choice<bool>("mode", {{"max", true}, {"min", false}})}, {x});
  if (data.word("sort", "value") == "index") {
    indices = gather_elements(indices, {TopK{axis, count, false}, {indices}}, axis);
  }
  return {gather_elements(x, indices, axis), cast(indices, data.dtype("index_element_type", "i32"))};
}

}  // namespace

void add_indexing(OperatorTable& table) {
  table.add("Gather", gather_batches);
  table.add("GatherElements", [](NodeLowering& node, Data data) -> Lowered {
    return gather_elements(node.input(0), node.input(1), data.integer("axis"));
  });
  table.add("GatherND", gather_by_coordinates);
  table.add("ReverseSequence", [](NodeLowering& node, Data data) -> Lowered {
    return reverse_sequences(node.input(0), node.input(1), data.integer("seq_axis", 1), data.integer("batch_axis", 0));
  });
  table.add("ScatterElementsUpdate", scatter_singly);
  table.add("ScatterNDUpdate", scatter_by_coordinates);
  table.add("ScatterUpdate", scatter_slices);
  table.add("TopK", top_k);
}

}  // namespace tercel::ir
