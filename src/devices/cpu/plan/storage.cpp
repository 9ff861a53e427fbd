#include "devices/cpu/plan/storage.h"

#include <algorithm>

#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

bool has_tuned_copy(const Value& value) {
  return value.dtype() == DType::f32 || value.dtype() == DType::i32 || size_of(value.dtype()) == 1;
}

/// Only these values are ever strided. All others are dense, as reference kernels need them.
bool takes_strides(const Value& value) { return has_tuned_copy(value) && value.elements() > 0 && !value.is_constant(); }

/// The same pairs of elements in as few axes as possible, the last three being the best ones to copy as an image: its
/// channels are adjacent in the target, and its columns in the source.
void arrange_for_copy(View& from, View& to) {
  Dims order = all_axes(to.shape.rank());
  std::ranges::sort(order, {}, [&](int64_t axis) { return std::pair(-to.strides[axis], axis); });
  View source{from.buffer, from.offset};
  View target{to.buffer, to.offset};
  for (const int64_t axis : order) {
    const int64_t size = to.shape[axis];
    if (size == 1) continue;
    if (target.shape.rank() == 0 || source.strides[-1] != size * from.strides[axis] ||
        target.strides[-1] != size * to.strides[axis]) {
      for (Dims* dims : {&target.shape, &source.strides, &target.strides}) dims->push_back(1);
    }
    target.shape[-1] *= size;
    source.strides[-1] = from.strides[axis];
    target.strides[-1] = to.strides[axis];
  }
  source.shape = target.shape;

  order = all_axes(target.shape.rank());
  if (order.rank() > 2 && source.strides[-1] != 1) {
    // A short axis would leave the kernel too little to do at a time.
    const auto merit = [&](int64_t axis) {
      return std::pair(source.strides[axis] == 1 && target.shape[axis] * target.shape[-1] >= 16, target.shape[axis]);
    };
    auto* const best = std::ranges::max_element(order.begin(), order.end() - 1, {}, merit);
    std::rotate(best, best + 1, order.end() - 1);
  }
  from = source.transposed(order);
  to = target.transposed(order);
}

}  // namespace

Storage::Storage(const Graph& graph, const Kernels& kernels, WeightStore& weights, Schedule& schedule)
    : graph_(graph),
      kernels_(kernels),
      weights_(weights),
      schedule_(schedule),
      views_(graph.size()),
      preferred_places_(graph.size()) {
  for (const Graph::Id id : graph.outputs()) {
    outputs_.push_back(
        View::dense(add_buffer(BufferSlot::Kind::output, outputs_.size(), graph[id].type()), graph[id].shape()));
    prefer(id, outputs_.back());
  }
  for (Graph::Id id = graph.size() - 1; id >= 0; --id) {
    if (!graph[id].is_constant() && graph[id].elements() > 0) prefer_for_operands(id);
  }
}

BufferId Storage::add_buffer(BufferSlot::Kind kind, size_t place, const TensorType& type) {
  schedule_.buffers.push_back({kind, place, type.byte_size()});
  return static_cast<BufferId>(schedule_.buffers.size()) - 1;
}

View Storage::allocate(const TensorType& type) {
  return View::dense(add_buffer(BufferSlot::Kind::arena, 0, type), type.shape);
}

void Storage::prefer(Graph::Id id, const View& view) {
  if (!preferred_places_[id]) preferred_places_[id] = view;
}

void Storage::prefer_for_operands(Graph::Id id) {
  const Value& value = graph_[id];
  const std::span operands = graph_.operands(id);
  if (value.as<Reshape>()) {
    const Value& x = graph_[operands[0]];
    const std::optional<View> place = preferred_places_[id] ? preferred_places_[id].reshaped(x.shape()) : std::nullopt;
    if (place || x.as<Transpose>()) prefer(operands[0], place ? *place : allocate(x.type()));
  }
  if (!takes_strides(value)) return;
  if (const auto* op = value.as<Concat>()) {
    if (!preferred_places_[id] || !preferred_places_[id].has_adjacent_channels())
      preferred_places_[id] = allocate(value.type());
    int64_t start = 0;
    for (const Graph::Id part : operands) {
      const int64_t length = graph_[part].dim(op->axis);
      prefer(part, preferred_places_[id].part(op->axis, start, length));
      start += length;
    }
  } else if (const auto* op = value.as<Transpose>();
             op != nullptr && preferred_places_[id] && graph_.uses(operands[0]) == 1) {
    const View place = preferred_places_[id].transposed(inverted(op->order));
    if (place.has_adjacent_channels()) prefer(operands[0], place);
  }
}

bool Storage::derive(Graph::Id id) {
  const Value& value = graph_[id];
  const auto source = [&] { return graph_.operands(id)[0]; };
  const bool needs_no_strides = value.as<Input>() || value.elements() == 0 || value.as<Reshape>();
  if (!needs_no_strides && !takes_strides(value)) return false;
  if (const auto* leaf = value.as<Input>()) {
    views_[id] = View::dense(add_buffer(BufferSlot::Kind::input, leaf->index, value.type()), value.shape());
  } else if (value.elements() == 0) {
    views_[id] = allocate(value.type());
  } else if (value.as<Reshape>()) {
    const std::optional<View> direct = view(source()).reshaped(value.shape());
    const bool goes_elsewhere =
        !direct && preferred_places_[source()] && preferred_places_[source()].reshaped(value.shape());
    if (goes_elsewhere) copy(source(), views_[source()], preferred_places_[source()]);
    views_[id] =
        direct ? *direct : *(goes_elsewhere ? preferred_places_[source()] : dense(source())).reshaped(value.shape());
  } else if (const auto* op = value.as<Transpose>()) {
    views_[id] = view(source()).transposed(op->order);
  } else if (const auto* op = value.as<Slice>()) {
    views_[id] = view(source()).sliced(*op);
  } else if (value.as<Broadcast>()) {
    views_[id] = view(source()).broadcast(value.shape());
  } else if (value.as<Concat>()) {
    concatenate(id);
  } else {
    return false;
  }
  return true;
}

void Storage::concatenate(Graph::Id id) {
  const int axis = graph_[id].as<Concat>()->axis;
  views_[id] = preferred_places_[id];
  int64_t start = 0;
  for (const Graph::Id part : graph_.operands(id)) {
    const int64_t length = graph_[part].dim(axis);
    if (length > 0) copy(part, view(part), views_[id].part(axis, start, length));
    start += length;
  }
}

View Storage::place(Graph::Id id, const Shape& shape) {
  const std::optional<View> preferred = preferred_places_[id] ? preferred_places_[id].reshaped(shape) : std::nullopt;
  views_[id] = preferred && preferred->has_adjacent_channels() ? preferred_places_[id] : allocate(graph_[id].type());
  return *views_[id].reshaped(shape);
}

View Storage::place_dense(Graph::Id id) {
  return views_[id] = preferred_places_[id] && preferred_places_[id].is_dense() ? preferred_places_[id]
                                                                                : allocate(graph_[id].type());
}

const View& Storage::view(Graph::Id id) {
  if (!views_[id]) {
    const Value& constant = graph_[id];
    views_[id] = View::dense(add_buffer(BufferSlot::Kind::constant, schedule_.constants.size(), constant.type()),
                             constant.shape());
    schedule_.constants.push_back(weights_.get(constant));
  }
  return views_[id];
}

View Storage::dense(Graph::Id id) {
  const View strided = view(id);
  if (graph_[id].elements() > 0 && !strided.is_dense()) copy(id, strided, place_dense(id));
  return views_[id];
}

View Storage::in_shape(Graph::Id id, const Shape& broadcast_to, const Shape& shape) {
  if (const auto direct = view(id).broadcast(broadcast_to).reshaped(shape)) return *direct;
  if (graph_[id].elements() == shape.elements()) return *dense(id).reshaped(shape);
  const View spread = allocate({graph_[id].dtype(), broadcast_to});
  copy(id, view(id).broadcast(broadcast_to), spread);
  return *spread.reshaped(shape);
}

View Storage::with_adjacent_channels(Graph::Id id, const Shape& broadcast_to, const Shape& shape) {
  const View first_try = in_shape(id, broadcast_to, shape);
  if (first_try.has_adjacent_channels()) return first_try;
  return *dense(id).broadcast(broadcast_to).reshaped(shape);
}

void Storage::deliver_outputs() {
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const Graph::Id id = graph_.outputs()[index];
    if (graph_[id].elements() > 0) copy(id, view(id), outputs_[index]);
  }
}

void Storage::copy(Graph::Id id, const View& from, const View& to) {
  if (from.coincides_with(to)) return;
  const Value& value = graph_[id];
  if (!has_tuned_copy(value)) {
    schedule_.items.emplace_back(make_reference_step({Reshape{value.shape()}, {value}}, {&from, 1}, to));
    return;
  }
  View source = from;
  View target = to;
  arrange_for_copy(source, target);
  schedule_.items.emplace_back(PlacedLayer{make_copy(kernels_, extent_of(target.shape), value.dtype()),
                                           {Images(source, value.dtype())},
                                           Images(target, value.dtype()),
                                           value.origin(),
                                           to.shape});
}

}  // namespace tercel::cpu
