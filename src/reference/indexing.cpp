#include <cstring>
#include <vector>

#include "base/elements.h"
#include "reference/kernels.h"
#include "reference/numbers.h"
#include "reference/walk.h"

namespace tercel::reference {
namespace {

int64_t resolve_index(int64_t index, int64_t length) {
  require_argument(index >= -length && index < length, "index {} is out of range for an axis of size {}", index,
                   length);
  return index < 0 ? index + length : index;
}

template <class Index>
void gather(const Tensor& x, int axis, const Tensor& indices, const Tensor& out) {
  const Lines lines(x.shape(), axis);
  const std::span<const Index> chosen = indices.values<const Index>();
  visit_size(size_of(x.dtype()), [&]<class T>(T) {
    T* target = data_as<T>(out);
    for (int64_t outer = 0; outer < lines.outer; ++outer) {
      for (const Index index : chosen) {
        const int64_t line = outer * lines.length + resolve_index(index, lines.length);
        const T* source = data_as<const T>(x) + line * lines.inner;
        if (lines.inner > 4) {
          target = std::copy_n(source, lines.inner, target);
        } else {
          for (int64_t i = 0; i < 4 && i < lines.inner; ++i) *target++ = source[i];
        }
      }
    }
  });
}

/// Calls `body(the element of x that an index names, the element of `other` at the index's own position)`.
template <class T, class Body>
void for_each_indexed(const Tensor& x, int axis, const Tensor& indices, const Tensor& other, const Body& body) {
  View line_starts = view_of(x);
  const int64_t length = x.shape()[axis];
  const int64_t stride = std::exchange(line_starts.strides[axis], 0);
  for_each_row(indices.shape(), {line_starts, view_of(indices), view_of(other)}, [&](Row row) {
    const auto starts = row.of<T>(0);
    const auto index = row.of<const int64_t>(1);
    const auto others = row.of<T>(2);
    for (int64_t i = 0; i < row.length; ++i) {
      const int64_t offset = resolve_index(index[i], length) * stride;
      body(starts.data[i * starts.stride + offset], others[i]);
    }
  });
}

template <class T>
auto combiner(ScatterKind kind, bool boolean) -> T (*)(T, T) {
  switch (kind) {
    case ScatterKind::add: return boolean ? greater_of<T> : add<T>;
    case ScatterKind::mul: return multiply<T>;
    case ScatterKind::min: return lesser_of<T>;
    case ScatterKind::max: return greater_of<T>;
    case ScatterKind::replace: break;
  }
  return [](T /*old*/, T update) { return update; };
}

template <class T>
void interpolate(const Tensor& x, int axis, const Tensor& indices, const Tensor& weights, const Tensor& out) {
  const Lines lines(x.shape(), axis);
  const int64_t taps = indices.shape()[1];
  const std::span index = indices.values<const std::int32_t>();
  const std::span weight = weights.values<const float>();
  std::vector<double> sums(lines.inner);
  T* target = data_as<T>(out);
  for (int64_t outer = 0; outer < lines.outer; ++outer) {
    for (size_t first = 0; first < index.size(); first += taps) {
      std::fill(sums.begin(), sums.end(), 0);
      for (size_t tap = first; tap < first + taps; ++tap) {
        const int64_t line = outer * lines.length + resolve_index(index[tap], lines.length);
        add_scaled(sums.data(), weight[tap], data_as<T>(x) + line * lines.inner, lines.inner);
      }
      target = std::copy(sums.begin(), sums.end(), target);
    }
  }
}

}  // namespace

void compute(const Gather& op, Tensors in, const Tensor& out) { gather<int64_t>(in[0], op.axis, in[1], out); }

void compute(const GatherElements& op, Tensors in, const Tensor& out) {
  visit_size(size_of(out.dtype()), [&]<class T>(T) {
    for_each_indexed<T>(in[0], op.axis, in[1], out, [](const T& element, T& result) { result = element; });
  });
}

void compute(const Scatter& op, Tensors in, const Tensor& out) {
  std::memmove(out.data(), in[0].data(), out.byte_size());
  visit_number(out.dtype(), [&]<class T>(T) {
    const auto combine = combiner<T>(op.kind, out.dtype() == DType::boolean);
    for_each_indexed<T>(out, op.axis, in[1], in[2], [&](T& element, T update) { element = combine(element, update); });
  });
}

void compute(const Blend& /*op*/, Tensors in, const Tensor& out) {
  const int64_t points = out.shape()[0];
  const int64_t width = out.shape()[1];
  const Tensor whole = converted(in[1], DType::i64);
  const std::span indices = whole.values<const int64_t>();
  std::vector<double> sums(width);
  visit_float(out.dtype(), [&]<class T>(T) {
    for (int64_t point = 0; point < points; ++point) {
      std::fill(sums.begin(), sums.end(), 0);
      for (size_t tap = point; tap < indices.size(); tap += points) {
        const T weight = data_as<T>(in[2])[tap];
        if (weight == 0) continue;
        add_scaled(sums.data(), weight, data_as<T>(in[0]) + resolve_index(indices[tap], in[0].shape()[0]) * width,
                   width);
      }
      std::copy(sums.begin(), sums.end(), data_as<T>(out) + point * width);
    }
  });
}

void compute(const Resample& op, Tensors in, const Tensor& out) {
  if (op.axes.rank() == 0) return compute(Reshape{out.shape()}, in, out);
  Tensor x = in[0];
  for (int i = 0; i < op.axes.rank(); ++i) {
    const int axis = static_cast<int>(op.axes[i]);
    const Tensor& indices = in[1 + 2 * i];
    const bool last = i + 1 == op.axes.rank();
    const Tensor result = last ? out : Tensor(x.dtype(), with_dim(x.shape(), axis, indices.shape()[0]));
    if (indices.shape()[1] == 1) {
      gather<std::int32_t>(x, axis, indices, result);
    } else {
      visit_float(x.dtype(), [&]<class T>(T) { interpolate<T>(x, axis, indices, in[2 + 2 * i], result); });
    }
    x = result;
  }
}

}  // namespace tercel::reference
