#include "reference/walk.h"

#include <cstring>

#include "reference/numbers.h"

namespace tercel::reference {
namespace {

struct Loop {
  int64_t length;
  int64_t position;
  std::array<int64_t, Row::kMaxViews> strides;
};

using Loops = std::array<Loop, Shape::kMaxRank>;

/// Fills `loops`, innermost first, with the fewest that cover `shape`. Returns how many there are.
int merge_axes(const Shape& shape, std::span<const View> views, Loops& loops) {
  int count = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    Loop loop{shape[axis], 0, {}};
    bool continues_inner = count > 0;
    for (size_t v = 0; v < views.size(); ++v) {
      loop.strides[v] = views[v].strides[axis];
      continues_inner = continues_inner && loop.strides[v] == loops[count - 1].strides[v] * loops[count - 1].length;
    }
    if (continues_inner) {
      loops[count - 1].length *= loop.length;
    } else {
      loops[count++] = loop;
    }
  }
  if (count == 0) loops[count++] = {1, 0, {}};
  return count;
}

}  // namespace

View View::from(const Dims& position) const {
  View moved = *this;
  for (int axis = 0; axis < position.rank(); ++axis) moved.data += position[axis] * strides[axis] * element_size;
  return moved;
}

View view_of(const Tensor& tensor) {
  return {tensor.data(), static_cast<int64_t>(size_of(tensor.dtype())), dense_strides(tensor.shape())};
}

View view_of(const Tensor& tensor, const Shape& shape) {
  View view{tensor.data(), static_cast<int64_t>(size_of(tensor.dtype())), shape};
  int64_t stride = 1;
  for (int axis = -1; axis >= -shape.rank(); --axis) {
    const int64_t size = axis >= -tensor.shape().rank() ? tensor.shape()[axis] : 1;
    view.strides[axis] = size == 1 ? 0 : stride;
    stride *= size;
  }
  return view;
}

void for_each_row(const Shape& shape, std::initializer_list<View> views, FunctionRef<void(Row)> body) {
  if (contains(shape, 0)) return;
  const std::span<const View> all(views);
  Loops loops;
  const int count = merge_axes(shape, all, loops);
  Row row{loops[0].length, {}, loops[0].strides};
  for (size_t v = 0; v < all.size(); ++v) row.data[v] = all[v].data;

  const auto advance = [&](Loop& loop, int64_t steps) {
    loop.position += steps;
    for (size_t v = 0; v < all.size(); ++v) row.data[v] += steps * loop.strides[v] * all[v].element_size;
  };
  while (true) {
    body(row);
    int level = 1;
    for (; level < count && loops[level].position == loops[level].length - 1; ++level) {
      advance(loops[level], -loops[level].position);
    }
    if (level == count) return;
    advance(loops[level], 1);
  }
}

void copy_strided(const Shape& shape, const View& from, const View& to) {
  visit_size(from.element_size, [&]<class T>(T) {
    for_each_row(shape, {from, to}, [](Row row) {
      const auto source = row.of<const T>(0);
      const auto target = row.of<T>(1);
      if (source.stride == 1 && target.stride == 1) {
        std::memcpy(target.data, source.data, row.length * sizeof(T));
      } else {
        for (int64_t i = 0; i < row.length; ++i) std::memcpy(&target[i], &source[i], sizeof(T));
      }
    });
  });
}

}  // namespace tercel::reference
