// Convolution, its transpose and pooling differ in which pixels feed an output, and in what is done with each.

#include <vector>

#include "reference/kernels.h"
#include "reference/numbers.h"
#include "reference/walk.h"
#include "tercel/watch.h"

namespace tercel::reference {
namespace {

/// Along one axis: a tap of the window, and the input position under it.
struct Tap {
  int64_t index;
  int64_t source;
};

/// Replaces `taps` by those that feed `position` from inside an input of this length.
using FindTaps = void (*)(const Window& window, int64_t position, int64_t length, std::vector<Tap>& taps);

void sliding_taps(const Window& window, int64_t position, int64_t length, std::vector<Tap>& taps) {
  taps.clear();
  const int64_t start = position * window.stride - window.before;
  for (int64_t k = start < 0 ? ceil_div(-start, window.dilation) : 0; k < window.size; ++k) {
    const int64_t source = start + k * window.dilation;
    if (source >= length) break;
    taps.push_back({k, source});
  }
}

void transposed_taps(const Window& window, int64_t position, int64_t length, std::vector<Tap>& taps) {
  taps.clear();
  for (int64_t k = 0; k < window.size; ++k) {
    const int64_t spread = position + window.before - k * window.dilation;
    const int64_t source = spread / window.stride;
    if (spread >= 0 && spread % window.stride == 0 && source < length) taps.push_back({k, source});
  }
}

/// For each pixel of the result, in order: `take(tap, input pixel)` for all that feed it, then `finish(pixel)`.
/// Taps and pixels are numbered in row-major order.
void for_each_window(const Shape& input, const Shape& result, const Window& rows, const Window& columns, FindTaps find,
                     FunctionRef<void(int64_t, int64_t)> take, FunctionRef<void(int64_t)> finish) {
  std::vector<Tap> row_taps;
  std::vector<Tap> column_taps;
  const bool is_empty = contains(input, 0);  // Its other sizes may then be anything.
  int64_t pixel = 0;
  for (int64_t image = 0; image < result[0]; ++image) {
    for (int64_t y = 0; y < result[1]; ++y) {
      Watch::poll();
      if (!is_empty) find(rows, y, input[1], row_taps);
      for (int64_t x = 0; x < result[2]; ++x) {
        if (!is_empty) find(columns, x, input[2], column_taps);
        for (const Tap& row : row_taps) {
          for (const Tap& column : column_taps) {
            take(row.index * columns.size + column.index, (image * input[1] + row.source) * input[2] + column.source);
          }
        }
        finish(pixel++);
      }
    }
  }
}

/// `weights` seen as [groups, its first axis / groups, its second, taps], with those axes put in `order`.
Tensor regrouped(const Tensor& weights, int64_t groups, const Dims& order) {
  const Shape& shape = weights.shape();
  const Shape split{groups, shape[0] / groups, shape[1], shape[2] * shape[3]};
  const Tensor source(weights.dtype(), split, weights.buffer());
  Tensor result(weights.dtype(), permuted(split, order));
  compute(Transpose{order}, {&source, 1}, result);
  return result;
}

/// `weights` is [taps, groups, in / groups, out / groups], so that the inner loop runs along the outputs.
void convolve(const Tensor& x, const Tensor& weights, const Tensor& bias, const Window& rows, const Window& columns,
              FindTaps find, const Tensor& out) {
  const int64_t groups = weights.shape()[1];
  const int64_t group_inputs = weights.shape()[2];
  const int64_t group_outputs = weights.shape()[3];
  const int64_t inputs = x.shape()[3];
  const auto sum_as = [&]<class T>(T) {
    const std::span<const T> start = bias.values<const T>();
    std::vector<Wide<T>> sums(start.begin(), start.end());
    const auto take = [&](int64_t tap, int64_t pixel) {
      const T* element = data_as<T>(x) + pixel * inputs;
      const T* row = data_as<T>(weights) + tap * inputs * group_outputs;
      for (int64_t group = 0; group < groups; ++group) {
        for (int64_t i = 0; i < group_inputs; ++i, row += group_outputs) {
          add_scaled(&sums[group * group_outputs], *element++, row, group_outputs);
        }
      }
    };
    const auto finish = [&](int64_t pixel) {
      std::copy(sums.begin(), sums.end(), data_as<T>(out) + pixel * std::ssize(sums));
      std::copy(start.begin(), start.end(), sums.begin());
    };
    for_each_window(x.shape(), out.shape(), rows, columns, find, take, finish);
  };
  out.dtype() == DType::i32 ? sum_as(std::int32_t{}) : visit_float(out.dtype(), sum_as);
}

template <class T, class Total, Total (*kCombine)(Total, Total)>
void pool(const Pool& op, const Tensor& x, Total identity, const Tensor& out) {
  const int64_t channels = x.shape()[3];
  std::vector<Total> totals(channels, identity);
  const auto take = [&](int64_t /*tap*/, int64_t pixel) {
    const T* element = data_as<T>(x) + pixel * channels;
    for (Total& total : totals) total = kCombine(total, static_cast<Total>(*element++));
  };
  const auto finish = [&](int64_t pixel) {
    T* result = data_as<T>(out) + pixel * channels;
    for (Total& total : totals) *result++ = static_cast<T>(std::exchange(total, identity));
  };
  for_each_window(x.shape(), out.shape(), op.rows, op.columns, sliding_taps, take, finish);
}

}  // namespace

void compute(const Conv& op, Tensors in, const Tensor& out) {
  if (is_code(in[0].dtype())) {
    const Tensor weights = centered(in[1], {DType::f32, with_dim(filled(4, 1), 0, in[3].elements()), in[3].buffer()});
    std::vector<std::int32_t> zeros(in[3].elements());
    return compute(op, std::array{centered(in[0], in[2]), weights, Tensor::borrow(zeros.data(), in[3].shape())}, out);
  }
  convolve(in[0], regrouped(in[1], op.groups, {3, 0, 2, 1}), in[2], op.rows, op.columns, sliding_taps, out);
}

void compute(const ConvTranspose& op, Tensors in, const Tensor& out) {
  convolve(in[0], regrouped(in[1], op.groups, {3, 0, 1, 2}), in[2], op.rows, op.columns, transposed_taps, out);
}

void compute(const Pool& op, Tensors in, const Tensor& out) {
  visit_number(out.dtype(), [&]<class T>(T) {
    if (op.kind == ReduceKind::max) {
      pool<T, T, greater_of<T>>(op, in[0], kLowest<T>, out);
    } else {
      pool<T, Wide<T>, add>(op, in[0], 0, out);
    }
  });
}

}  // namespace tercel::reference
