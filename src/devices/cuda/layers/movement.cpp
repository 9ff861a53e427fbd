// Layers that move elements, of any type.

#include "devices/cuda/layers/heads.h"

namespace tercel::cuda {
namespace {

MadeLayer finish_staged(Builder& builder, const View& staged) {
  finish_from(builder, staged);
  return builder.finish(std::string(name_of(builder.head().op())));
}

}  // namespace

MadeLayer make_rearrangement(Builder& builder) {
  const View source = builder.view(builder.group().head);
  if (!builder.group().steps.empty() && !needs_tiles(source, builder.result())) return finish_staged(builder, source);
  const View staged = builder.staging();
  copy(builder, source, staged);
  return finish_staged(builder, staged);
}

MadeLayer make_concat(Builder& builder) {
  const int axis = builder.head().as<Concat>()->axis;
  const View staged = builder.staging();
  for (int64_t start = 0; const Graph::Id part : builder.graph().operands(builder.group().head)) {
    const int64_t length = builder.graph()[part].dim(axis);
    if (length > 0) copy(builder, builder.view(part), staged.part(axis, start, length));
    start += length;
  }
  return finish_staged(builder, staged);
}

// Filling all of it writes the inside twice, but takes one launch where the borders would take two for each axis.
MadeLayer make_pad(Builder& builder) {
  const View staged = builder.staging();
  copy(builder, builder.view(builder.operand(1)).reshaped({})->broadcast(staged.shape), staged);
  const View x = builder.view(builder.operand(0));
  copy(builder, x, staged.sliced({builder.head().as<Pad>()->before, filled(x.shape.rank(), 1), x.shape}));
  return finish_staged(builder, staged);
}

MadeLayer make_gather(Builder& builder) {
  const auto* whole = builder.head().as<Gather>();
  const int axis = whole != nullptr ? whole->axis : builder.head().as<GatherElements>()->axis;
  const View staged = builder.staging();
  const View x = builder.view(builder.operand(0));
  View indices = builder.view(builder.operand(1));
  Dims strides = with_dim(x.strides, axis, 0);
  if (whole != nullptr) {
    const Dims after = subrange(x.strides, axis + 1, x.shape.rank());
    strides = joined(joined(subrange(x.strides, 0, axis), filled(indices.shape.rank(), 0)), after);
    indices.strides = joined(joined(filled(axis, 0), indices.strides), filled(after.rank(), 0));
    indices.shape = staged.shape;
  }
  const View views[]{{x.buffer, x.offset, staged.shape, strides}, indices};
  const Merged merged(views);
  builder.add(Launch{GatherKernel{.threads = static_cast<int>(staged.shape.elements()),
                                  .axes = merged.axes,
                                  .x = merged.strided(builder, 0),
                                  .pitch = static_cast<int>(x.strides[axis]),
                                  .axis = {static_cast<int>(x.shape[axis]), builder.fault("an index is out of range")},
                                  .indices = merged.strided(builder, 1),
                                  .result = builder.address(staged)}});
  return finish_staged(builder, staged);
}

MadeLayer make_integer_step(Builder& builder) {
  std::vector<View> views{builder.staging()};
  for (const Graph::Id id : builder.graph().operands(builder.group().head)) {
    views.push_back(builder.view(id).broadcast(builder.head().shape()));
  }
  const Merged merged(views);
  IntegerKernel kernel{.threads = static_cast<int>(builder.head().elements()),
                       .operation = operation_of(builder.head()),
                       .axes = merged.axes,
                       .result = merged.strided(builder, 0)};
  for (size_t i = 1; i < views.size(); ++i) kernel.operands[i - 1] = merged.strided(builder, i);
  builder.add(Launch{kernel});
  return finish_staged(builder, views[0]);
}

}  // namespace tercel::cuda
