#include "base/shape.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace tercel {
namespace {

// More than any address space holds, and small enough that byte offsets and their sums fit in 64 bits.
constexpr int64_t kMaxElements = int64_t{1} << 56;

}  // namespace

int64_t Shape::elements() const {
  // Axes of size 0 are left out of the check, so that strides and the products of some axes cannot overflow either.
  int64_t product = 1;
  bool empty = false;
  for (const int64_t dim : *this) {
    require_argument(dim >= 0, "shape {} has a negative size", *this);
    empty |= dim == 0;
    const bool overflows = __builtin_mul_overflow(product, std::max<int64_t>(dim, 1), &product);
    require_argument(!overflows && product <= kMaxElements, "shape {} has too many elements", *this);
  }
  return empty ? 0 : product;
}

void Shape::refuse_rank() { fail(ErrorCode::unsupported, "a tensor may have at most {} axes", kMaxRank); }

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ",")); }

Dims filled(int rank, int64_t value) {
  Dims dims;
  for (int axis = 0; axis < rank; ++axis) dims.push_back(value);
  return dims;
}

Dims all_axes(int rank) {
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Dims joined(Dims head, const Dims& tail) {
  for (const int64_t value : tail) head.push_back(value);
  return head;
}

bool contains(const Dims& dims, int64_t value) { return std::find(dims.begin(), dims.end(), value) != dims.end(); }

Dims permuted(const Dims& dims, const Dims& order) {
  Dims result;
  for (const int64_t axis : order) result.push_back(dims[axis]);
  return result;
}

bool is_axis_order(const Dims& order, int rank) {
  unsigned seen = 0;
  for (const int64_t axis : order) seen |= axis >= 0 && axis < rank ? 1U << axis : 0;
  return order.rank() == rank && seen == (1U << rank) - 1;
}

Dims inverted(const Dims& order) {
  Dims result = order;
  for (int axis = 0; axis < order.rank(); ++axis) result[order[axis]] = axis;
  return result;
}

int resolve_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims dense_strides(const Shape& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape with_rank(const Shape& shape, int rank) { return joined(filled(rank - shape.rank(), 1), shape); }

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.rank() >= b.rank();
  Shape result = a_is_longer ? a : b;
  const Shape& other = a_is_longer ? b : a;
  for (int axis = -other.rank(); axis < 0; ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    require(other[axis] == 1 || other[axis] == result[axis], "cannot broadcast {} with {}", a, b);
  }
  return result;
}

size_t TensorType::byte_size() const { return static_cast<size_t>(shape.elements()) * size_of(dtype); }

std::string to_string(const TensorType& type) { return fmt::format("{}{}", type.dtype, type.shape); }

}  // namespace tercel
