#include "graph/build.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/elements.h"

namespace tercel {
namespace {

Dims ascending_axes(Dims axes, int rank) {
  for (int64_t& axis : axes) axis = resolve_axis(axis, rank);
  std::sort(axes.begin(), axes.end());
  return {axes.begin(), std::unique(axes.begin(), axes.end())};
}

Value as_indices(const Value& indices) {
  require(is_integer(indices.dtype()), "expected integer indices, got {}", indices);
  return cast(indices, DType::i64);
}

}  // namespace

Value input(int index, const TensorType& type) { return {Input{index, type}, {}}; }

Value weight(Tensor tensor) {
  static std::atomic<std::uint64_t> serial;
  return {Literal{std::move(tensor), Fingerprint::of(std::string_view("weight"), serial++)}, {}};
}

Value literal(Tensor tensor) {
  const Fingerprint identity = Fingerprint::of(std::span<const std::byte>(tensor.data(), tensor.byte_size()));
  return {Literal{std::move(tensor), identity}, {}};
}

Value scalar(double value, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    const auto element = std::make_shared<T>(convert<T>(value));
    return literal(Tensor::borrow(element.get(), {}, element));
  });
}

Value full(const Shape& shape, double value, DType dtype) { return broadcast(scalar(value, dtype), shape); }

Value integers(std::span<const int64_t> values) {
  return literal(Tensor::borrow(values.data(), {std::ssize(values)}).clone());
}

Value iota(int64_t count) {
  Tensor tensor(DType::i64, {count});
  const std::span values = tensor.values<int64_t>();
  std::iota(values.begin(), values.end(), int64_t{0});
  return {Literal{std::move(tensor), Fingerprint::of(std::string_view("iota"))}, {}};
}

Value unary(UnaryKind kind, const Value& x) { return {Unary{kind}, {x}}; }

Value binary(BinaryKind kind, const Value& a, const Value& b) { return {Binary{kind}, {a, b}}; }

Value equal(const Value& a, const Value& b) { return {Compare{CompareKind::equal}, {a, b}}; }

Value less(const Value& a, const Value& b) { return {Compare{CompareKind::less}, {a, b}}; }

Value less_equal(const Value& a, const Value& b) { return {Compare{CompareKind::less_equal}, {a, b}}; }

Value select(const Value& condition, const Value& if_true, const Value& if_false) {
  return {Select{}, {condition, if_true, if_false}};
}

Value cast(const Value& x, DType to) {
  if (x.dtype() == to) return x;
  // Nominal bytes, as a frame gives them, are whole numbers from 0 to 255 already.
  const auto* narrowing = x.as<Cast>();
  if (narrowing != nullptr && narrowing->nominal && x.dtype() == DType::u8) return cast(x.operand(0), to);
  return {Cast{to}, {x}};
}

Value reshape(const Value& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  require(shape.elements() == x.elements(), "cannot reshape {} to {}", x, shape);
  return x.as<Reshape>() ? reshape(x.operand(0), shape) : Value(Reshape{shape}, {x});
}

Value transpose(const Value& x, const Dims& order) {
  if (order == all_axes(x.rank())) return x;
  const auto* inner = x.as<Transpose>();
  if (inner && is_axis_order(order, x.rank())) return transpose(x.operand(0), permuted(inner->order, order));
  return {Transpose{order}, {x}};
}

Value swap_axes(const Value& x, int64_t a, int64_t b) {
  Dims order = all_axes(x.rank());
  std::swap(order[resolve_axis(a, x.rank())], order[resolve_axis(b, x.rank())]);
  return transpose(x, order);
}

Value broadcast(const Value& x, const Shape& shape) { return x.shape() == shape ? x : Value(Broadcast{shape}, {x}); }

Value concat(const std::vector<Value>& parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  const int resolved = resolve_axis(axis, parts[0].rank());
  return parts.size() == 1 ? parts[0] : Value(Concat{resolved}, parts);
}

Value pad(const Value& x, const Dims& before, const Dims& after, const Value& fill) {
  const Dims none = filled(x.rank(), 0);
  return before == none && after == none ? x : Value(Pad{before, after}, {x, fill});
}

Value slice(const Value& x, const Dims& starts, Dims steps, const Shape& shape) {
  for (int axis = 0; axis < std::min(steps.rank(), shape.rank()); ++axis) {
    if (shape[axis] <= 1) steps[axis] = 1;
  }
  const bool whole = shape == x.shape() && starts == filled(x.rank(), 0) && steps == filled(x.rank(), 1);
  return whole ? x : Value(Slice{starts, steps, shape}, {x});
}

Value slice(const Value& x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  const int rank = x.rank();
  const int at = resolve_axis(axis, rank);
  return slice(x, with_dim(filled(rank, 0), at, start), with_dim(filled(rank, 1), at, step),
               with_dim(x.shape(), at, count));
}

Value gather(const Value& x, const Value& indices, int64_t axis) {
  return {Gather{resolve_axis(axis, x.rank())}, {x, as_indices(indices)}};
}

Value gather_elements(const Value& x, const Value& indices, int64_t axis) {
  return {GatherElements{resolve_axis(axis, x.rank())}, {x, as_indices(indices)}};
}

Value reduce(ReduceKind kind, const Value& x, const Dims& axes) {
  return axes.rank() == 0 ? x : Value(Reduce{kind, ascending_axes(axes, x.rank())}, {x});
}

Value normalize(const Value& x, const Dims& axes, double epsilon) {
  return {Normalize{ascending_axes(axes, x.rank()), epsilon}, {x}};
}

Value softmax(const Value& x, int64_t axis) { return {Softmax{resolve_axis(axis, x.rank())}, {x}}; }

Value matmul(const Value& a, const Value& b) { return {MatMul{}, {a, b}}; }

Value to_channels_last(const Value& x) {
  require(x.rank() >= 2, "expected a batch and channels, got {}", x);
  Dims order = all_axes(x.rank());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return transpose(x, order);
}

Value to_channels_first(const Value& x) {
  require(x.rank() >= 2, "expected a batch and channels, got {}", x);
  Dims order = all_axes(x.rank());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return transpose(x, order);
}

}  // namespace tercel
