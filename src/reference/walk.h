#pragma once

// Walking several tensors in step, each with strides of its own.

#include <array>
#include <span>

#include "base/function_ref.h"
#include "base/shape.h"

namespace tercel::reference {

/// Elements laid out by strides, which may be zero or negative.
struct View {
  std::byte* data = nullptr;
  int64_t element_size = 1;
  Dims strides;

  /// The same layout, starting at `position`.
  View from(const Dims& position) const;
};

View view_of(const Tensor& tensor);

/// `tensor` as it broadcasts to `shape`.
View view_of(const Tensor& tensor, const Shape& shape);

template <class T>
struct Strided {
  T* data;
  int64_t stride;

  T& operator[](int64_t index) const { return data[index * stride]; }
};

/// A run of elements along the innermost axis, in each of the views that are walked.
struct Row {
  static constexpr int kMaxViews = 4;

  int64_t length = 1;
  std::array<std::byte*, kMaxViews> data{};
  std::array<int64_t, kMaxViews> strides{};

  template <class T>
  Strided<T> of(int view) const {
    return {reinterpret_cast<T*>(data[view]), strides[view]};
  }
};

/// Visits every position of `shape` in row-major order. Axes are merged where all views allow, so rows are long.
void for_each_row(const Shape& shape, std::initializer_list<View> views, FunctionRef<void(Row)> body);

void copy_strided(const Shape& shape, const View& from, const View& to);

/// A dense tensor seen as [outer, length, inner] around one axis.
struct Lines {
  Lines(const Shape& shape, int axis)
      : outer(subrange(shape, 0, axis).elements()),
        length(shape[axis]),
        inner(subrange(shape, axis + 1, shape.rank()).elements()) {}

  /// The elements along the axis, at one position of the others.
  template <class T>
  Strided<T> at(const Tensor& tensor, int64_t outer_index, int64_t inner_index) const {
    return {reinterpret_cast<T*>(tensor.data()) + outer_index * length * inner + inner_index, inner};
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

}  // namespace tercel::reference
