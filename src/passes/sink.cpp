#include <algorithm>

#include "passes/rules.h"

namespace tercel::rules {
namespace {

/// An operation sinks through a run of reshapes and transposes only this long, which keeps the pass linear.
constexpr int kMaxDepth = 6;

Value sink(const Value& y, int depth);

Value sunk(const Value& y, int depth) {
  const Value result = depth < kMaxDepth && !y.is_constant() ? sink(y, depth + 1) : Value();
  return result ? result : y;
}

/// The order of the transpose that most of the operands' elements come through, if one does.
const Dims* prevailing_order(const Value& y) {
  const Operands operands = y.operands();
  const Value* best = nullptr;
  for (const Value& operand : operands) {
    if (!operand.as<Transpose>() || operand.is_constant() || operand.rank() != y.rank()) continue;
    if (best == nullptr || operand.elements() > best->elements()) best = &operand;
  }
  if (best == nullptr) return nullptr;
  const auto outweighs = [&](const Value& other) {
    return !other.is_constant() && other.elements() > best->elements();
  };
  return std::ranges::any_of(operands, outweighs) && !y.as<Concat>() ? nullptr : &best->as<Transpose>()->order;
}

Dims mapped_axes(const Dims& axes, const Dims& order) {
  Dims mapped;
  for (const int64_t axis : axes) mapped.push_back(order[axis]);
  std::ranges::sort(mapped);
  return mapped;
}

/// `y`'s operator on `x`, where its first operand is `transpose(x, order)`.
Value before_transpose(const Value& y, const Value& x, const Dims& order) {
  const Dims undo = inverted(order);
  if (const auto* op = y.as<Slice>()) {
    return slice(x, permuted(op->starts, undo), permuted(op->steps, undo), permuted(op->shape, undo));
  }
  if (const auto* op = y.as<Pad>()) return pad(x, permuted(op->before, undo), permuted(op->after, undo), y.operand(1));
  if (const auto* op = y.as<Reduce>()) return reduce(op->kind, x, mapped_axes(op->axes, order));
  if (const auto* op = y.as<Normalize>()) return normalize(x, mapped_axes(op->axes, order), op->epsilon);
  if (const auto* op = y.as<Softmax>()) return softmax(x, order[op->axis]);
  if (const auto* op = y.as<TopK>()) return {TopK{static_cast<int>(order[op->axis]), op->count, op->largest}, {x}};
  if (const auto* op = y.as<Gather>(); op != nullptr && y.operand(1).rank() == 1) {
    return gather(x, y.operand(1), order[op->axis]);
  }
  if (const auto* op = y.as<Broadcast>(); op != nullptr && y.rank() == x.rank()) {
    return broadcast(x, permuted(op->shape, undo));
  }
  if (const auto* op = y.as<Resample>()) return with_first_operand(Resample{permuted(order, op->axes)}, y, x);
  return {};
}

Value through_transposes(const Value& y, int depth) {
  const auto* joining = y.as<Concat>();
  const Dims* order = prevailing_order(y);
  if (order == nullptr) return {};
  const Dims undo = inverted(*order);
  std::vector<Value> operands;
  operands.reserve(y.operands().size());
  for (const Value& operand : y.operands()) {
    if (operand.elements() == 1 && joining == nullptr) {
      operands.push_back(reshape(operand, {}));
    } else if (operand.is_constant() && contains(operand.shape(), operand.elements())) {
      // A vector, such as a bias, has the same order along any axis.
      operands.push_back(reshape(operand, permuted(with_rank(operand.shape(), y.rank()), undo)));
    } else {
      operands.push_back(transpose(reshape(operand, with_rank(operand.shape(), y.rank())), undo));
    }
  }
  const Value inner = joining ? concat(operands, (*order)[joining->axis]) : Value(y.op(), operands);
  return transpose(reshape(sunk(inner, depth), permuted(y.shape(), undo)), *order);
}

/// f(reshape(x), z) -> reshape(f(x, z')), if every z can be said in x's shape.
Value through_reshape(const Value& y, int depth) {
  for (const Value& candidate : y.operands()) {
    if (!candidate.as<Reshape>() || candidate.is_constant() || candidate.shape() != y.shape()) continue;
    const Value& x = candidate.operand(0);
    std::vector<Value> operands;
    for (const Value& z : y.operands()) {
      const bool has_channels = x.rank() > 0 && is_per_channel(z) && z.elements() == x.dim(-1);
      // Following a transpose that is there to stay would only put its inverse on the other operand.
      const bool follows =
          !x.as<Transpose>() || (z.as<Reshape>() && z.operand(0).as<Transpose>() && z.operand(0).shape() == x.shape());
      if (z.elements() == 1) {
        operands.push_back(reshape(z, {}));
      } else if (z.shape() == y.shape() && follows) {
        operands.push_back(reshape(z, x.shape()));
      } else if (has_channels && z.elements() == y.dim(-1)) {
        operands.push_back(reshape(z, {z.elements()}));
      }
    }
    if (operands.size() == y.operands().size()) return reshape(sunk({y.op(), operands}, depth), y.shape());
  }
  return {};
}

/// The coarsest axes that both of two shapes are products of, without any of size 1.
struct Refinement {
  Shape sizes;
  Dims from_axis;  ///< For each, the axis of the first shape that it is part of.
  Dims to_axis;
};

std::optional<Refinement> refine(const Shape& from, const Shape& to) {
  Refinement parts;
  int64_t left_of_from = 1;
  int64_t left_of_to = 1;
  for (int from_axis = -1, to_axis = -1;;) {
    while (left_of_from == 1 && ++from_axis < from.rank()) left_of_from = from[from_axis];
    while (left_of_to == 1 && ++to_axis < to.rank()) left_of_to = to[to_axis];
    if (left_of_from == 1) return parts;
    const int64_t size = std::min(left_of_from, left_of_to);
    if (left_of_from % size != 0 || left_of_to % size != 0 || parts.sizes.rank() == Shape::kMaxRank)
      return std::nullopt;
    parts.sizes.push_back(size);
    parts.from_axis.push_back(from_axis);
    parts.to_axis.push_back(to_axis);
    left_of_from /= size;
    left_of_to /= size;
  }
}

Dims sorted_by(const Dims& keys) {
  Dims order = all_axes(keys.rank());
  std::ranges::sort(order, {}, [&](int64_t axis) { return std::pair(keys[axis], axis); });
  return order;
}

/// reshape(transpose(x)) -> transpose(reshape(x)). Axes that the reshape merges and that are not neighbours in `x`
/// still need a transpose of their own, which leaves each merged axis where its longest part was: a channel shuffle or
/// a pixel shuffle of a channels-last image stays channels-last.
Value reshape_before_transpose(const Value& transposed, const Shape& shape) {
  const std::optional<Refinement> parts = refine(transposed.shape(), shape);
  if (!parts) return {};
  const Dims source_order = sorted_by(permuted(transposed.as<Transpose>()->order, parts->from_axis));
  const Dims source_place = inverted(source_order);

  // An axis of size 1 stays behind the axis that it follows.
  Dims places = filled(shape.rank(), -1);
  Dims longest = filled(shape.rank(), 0);
  for (int part = 0; part < parts->sizes.rank(); ++part) {
    const int axis = parts->to_axis[part];
    if (parts->sizes[part] < longest[axis]) continue;
    longest[axis] = parts->sizes[part];
    places[axis] = source_place[part];
  }
  for (int axis = 1; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) places[axis] = places[axis - 1];
  }
  const Dims merged_order = sorted_by(places);
  const Dims merged_place = inverted(merged_order);

  const Value split = reshape(transposed.operand(0), permuted(parts->sizes, source_order));
  const Value grouped = transpose(split, permuted(source_place, sorted_by(permuted(merged_place, parts->to_axis))));
  return transpose(reshape(grouped, permuted(shape, merged_order)), merged_place);
}

Value sink(const Value& y, int depth) {
  if (y.operands().empty()) return {};
  if (y.as<Concat>()) return through_transposes(y, depth);
  if (is_elementwise(y)) {
    const Value result = through_transposes(y, depth);
    return result ? result : through_reshape(y, depth);
  }
  const Value& x = y.operand(0);
  if (y.as<Reshape>() && x.as<Reshape>()) return sunk(reshape(x, y.shape()), depth);
  const auto* inner = x.as<Transpose>();
  if (inner == nullptr) return {};
  if (const auto* outer = y.as<Transpose>()) return transpose(x, outer->order);
  if (y.as<Reshape>()) return depth <= 1 ? reshape_before_transpose(x, y.shape()) : Value();
  const Value moved = before_transpose(y, x.operand(0), inner->order);
  return moved ? transpose(moved, inner->order) : Value();
}

}  // namespace

Value sink_layout(const Site& site) { return sink(site.value, 0); }

}  // namespace tercel::rules
