// The shape rule of every core operator. Kernels rely on these checks and repeat none of them.

#include <algorithm>
#include <functional>

#include "frames/frame_job.h"
#include "graph/build.h"
#include "graph/value.h"

namespace tercel {
namespace {

// Far above any real window, and low enough that no product of two of its numbers overflows.
constexpr int64_t kMaxWindowNumber = int64_t{1} << 28;

void require_count(Operands in, size_t count) {
  require(in.size() == count, "expected {} operands, got {}", count, in.size());
}

const Value& only(Operands in) {
  require_count(in, 1);
  return in[0];
}

DType same_dtype(const Value& a, const Value& b) {
  require(a.dtype() == b.dtype(), "expected one element type, got {} and {}", a, b);
  return a.dtype();
}

void require_float(const Value& x) { require_well_formed(is_float(x.dtype()), "expected floats, got {}", x); }

void require_number(const Value& x) { require_well_formed(x.dtype() != DType::boolean, "expected numbers, got {}", x); }

void require_bits(const Value& x) {
  require_well_formed(!is_float(x.dtype()), "expected booleans or integers, got {}", x);
}

void require_indices(const Value& x) { require(x.dtype() == DType::i64, "expected i64 indices, got {}", x); }

void require_axis(int64_t axis, const Value& x) { require(axis >= 0 && axis < x.rank(), "{} has no axis {}", x, axis); }

void require_ascending_axes(const Dims& axes, const Value& x) {
  for (const int64_t axis : axes) require_axis(axis, x);
  require(std::adjacent_find(axes.begin(), axes.end(), std::greater_equal()) == axes.end(),
          "axes {} repeat or are out of order", axes);
}

void require_one_per_axis(const Dims& dims, const Value& x) {
  require(dims.rank() == x.rank(), "{} does not have an entry for each axis of {}", dims, x);
}

void require_element_indices(const Value& x, const Value& indices, int axis) {
  require_axis(axis, x);
  require_indices(indices);
  require(indices.rank() == x.rank(), "indices {} do not have the rank of {}", indices, x);
  for (int other = 0; other < x.rank(); ++other) {
    require(other == axis || indices.dim(other) <= x.dim(other), "indices {} reach outside {}", indices, x);
  }
}

void require_image(const Value& x) { require(x.rank() == 4, "expected a batch of images, got {}", x); }

void require_sound(const Window& window) {
  const auto in_range = [](int64_t value, int64_t least) { return value >= least && value <= kMaxWindowNumber; };
  require(in_range(window.size, 1) && in_range(window.stride, 1) && in_range(window.dilation, 1) &&
              in_range(window.before, -kMaxWindowNumber) && in_range(window.after, -kMaxWindowNumber),
          "a window of size {}, stride {}, dilation {} and padding {},{} is out of range", window.size, window.stride,
          window.dilation, window.before, window.after);
}

/// Checks what convolution and its transpose have in common.
void require_filter(Operands in, const Window& rows, const Window& columns, int64_t groups) {
  const Value& weights = in[1];
  require_image(in[0]);
  require(weights.rank() == 4 && weights.dim(2) == rows.size && weights.dim(3) == columns.size,
          "weights {} do not fit a {}x{} window", weights, rows.size, columns.size);
  require(groups >= 1 && groups <= kMaxWindowNumber && weights.dim(0) % groups == 0,
          "weights {} do not divide into {} groups", weights, groups);
}

void require_codes(const Value& x) { require(is_code(x.dtype()), "expected 8-bit integers, got {}", x); }

void require_f32(const Value& x) { require(x.dtype() == DType::f32, "expected f32, got {}", x); }

/// Two tensors of codes, and their zero points.
void require_coded_factors(Operands in) {
  std::ranges::for_each(in.first(2), require_codes);
  std::ranges::for_each(in.last(2), require_f32);
}

Shape broadcast_of_three(Operands in) {
  require_count(in, 3);
  return broadcast_shapes(in[0].shape(), broadcast_shapes(in[1].shape(), in[2].shape()));
}

/// The last of (x, weights, bias).
void require_bias(Operands in, int64_t channels) {
  const Value& bias = in[2];
  same_dtype(in[0], in[1]);
  same_dtype(in[0], bias);
  require(bias.shape() == Shape{channels}, "expected a bias for {} channels, got {}", channels, bias);
}

int64_t transposed_length(const Window& window, int64_t length) {
  require_sound(window);
  require(length >= 1 && length <= kMaxWindowNumber, "cannot enlarge an axis of size {}", length);
  const int64_t result = (length - 1) * window.stride + window.extent() - window.before - window.after;
  require(result >= 0, "padding of {} and {} crops more than the whole result", window.before, window.after);
  return result;
}

}  // namespace

int64_t Window::positions(int64_t length) const {
  require_sound(*this);
  require(before >= 0 && after >= 0, "padding of {} and {} is negative", before, after);
  const int64_t padded = length + before + after;
  require(padded >= extent(), "a window that spans {} does not fit in a padded size of {}", extent(), padded);
  return (padded - extent()) / stride + 1;
}

TensorType Input::infer(Operands in) const {
  require_count(in, 0);
  return type;
}

TensorType Literal::infer(Operands in) const {
  require_count(in, 0);
  return type_of(tensor);
}

TensorType Unary::infer(Operands in) const {
  const Value& x = only(in);
  if (kind < UnaryKind::invert) {
    require_number(x);
  } else if (kind == UnaryKind::invert) {
    require_bits(x);
  } else {
    require_float(x);
  }
  return x.type();
}

TensorType Binary::infer(Operands in) const {
  require_count(in, 2);
  if (kind >= BinaryKind::bit_and) require_bits(in[0]);
  if (kind < BinaryKind::bit_and || kind >= BinaryKind::shift_left) require_number(in[0]);
  return {same_dtype(in[0], in[1]), broadcast_shapes(in[0].shape(), in[1].shape())};
}

TensorType Compare::infer(Operands in) const {
  require_count(in, 2);
  same_dtype(in[0], in[1]);
  return {DType::boolean, broadcast_shapes(in[0].shape(), in[1].shape())};
}

TensorType Select::infer(Operands in) const {
  const Shape shape = broadcast_of_three(in);
  require_well_formed(in[0].dtype() == DType::boolean, "expected a boolean condition, got {}", in[0]);
  return {same_dtype(in[1], in[2]), shape};
}

TensorType Cast::infer(Operands in) const { return {to, only(in).shape()}; }

TensorType Bitcast::infer(Operands in) const {
  const Value& x = only(in);
  require(size_of(to) == size_of(x.dtype()) && to != DType::boolean, "cannot read the bits of {} as {}", x, to);
  return {to, x.shape()};
}

TensorType Quantize::infer(Operands in) const {
  std::ranges::for_each(in, require_f32);
  require(is_code(to), "cannot quantise to {}", to);
  return {to, broadcast_of_three(in)};
}

TensorType Dequantize::infer(Operands in) const {
  const Shape shape = broadcast_of_three(in);
  require_codes(in[0]);
  if (in[1].dtype() != DType::i32) require_f32(in[1]);
  require_f32(in[2]);
  return {in[1].dtype(), shape};
}

TensorType Lookup::infer(Operands in) const {
  require_count(in, 2);
  std::ranges::for_each(in, require_codes);
  require(in[1].is_constant() && in[1].shape() == Shape{256}, "expected a constant table of 256 codes, got {}", in[1]);
  return {in[1].dtype(), in[0].shape()};
}

TensorType Reshape::infer(Operands in) const {
  const Value& x = only(in);
  require(shape.elements() == x.elements(), "cannot reshape {} to {}", x, shape);
  return {x.dtype(), shape};
}

TensorType Transpose::infer(Operands in) const {
  const Value& x = only(in);
  require(is_axis_order(order, x.rank()), "{} is not an order of the axes of {}", order, x);
  return {x.dtype(), permuted(x.shape(), order)};
}

TensorType Slice::infer(Operands in) const {
  const Value& x = only(in);
  require_one_per_axis(starts, x);
  require_one_per_axis(steps, x);
  require_one_per_axis(shape, x);
  if (shape.elements() == 0) return {x.dtype(), shape};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.dim(axis);
    const int64_t room = steps[axis] > 0 ? size - 1 - starts[axis] : -starts[axis];
    require(starts[axis] >= 0 && starts[axis] < size && steps[axis] != 0 && steps[axis] >= -size &&
                steps[axis] <= size && shape[axis] - 1 <= room / steps[axis],
            "a slice of {} from {} in steps of {} reaches outside {}", shape, starts, steps, x);
  }
  return {x.dtype(), shape};
}

TensorType Broadcast::infer(Operands in) const {
  const Value& x = only(in);
  require(broadcast_shapes(x.shape(), shape) == shape, "cannot broadcast {} to {}", x, shape);
  return {x.dtype(), shape};
}

TensorType Concat::infer(Operands in) const {
  require(!in.empty(), "there is nothing to concatenate");
  require_axis(axis, in[0]);
  Shape shape = with_dim(in[0].shape(), axis, 0);
  for (const Value& part : in) {
    same_dtype(in[0], part);
    require(part.rank() == shape.rank() && with_dim(part.shape(), axis, shape[axis]) == shape,
            "cannot concatenate {} and {} on axis {}", in[0], part, axis);
    require(!__builtin_add_overflow(shape[axis], part.dim(axis), &shape[axis]), "the result is too large");
  }
  return {in[0].dtype(), shape};
}

TensorType Pad::infer(Operands in) const {
  require_count(in, 2);
  require_one_per_axis(before, in[0]);
  require_one_per_axis(after, in[0]);
  require(in[1].rank() == 0, "expected a scalar to pad with, got {}", in[1]);
  Shape shape = in[0].shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    require(std::min(before[axis], after[axis]) >= 0 && std::max(before[axis], after[axis]) <= kMaxWindowNumber,
            "padding of {} and {} is out of range", before, after);
    shape[axis] += before[axis] + after[axis];
  }
  return {same_dtype(in[0], in[1]), shape};
}

TensorType Gather::infer(Operands in) const {
  require_count(in, 2);
  require_axis(axis, in[0]);
  require_indices(in[1]);
  const Shape& shape = in[0].shape();
  return {in[0].dtype(),
          joined(joined(subrange(shape, 0, axis), in[1].shape()), subrange(shape, axis + 1, shape.rank()))};
}

TensorType GatherElements::infer(Operands in) const {
  require_count(in, 2);
  require_element_indices(in[0], in[1], axis);
  return {in[0].dtype(), in[1].shape()};
}

TensorType Scatter::infer(Operands in) const {
  require_count(in, 3);
  require_element_indices(in[0], in[1], axis);
  require(in[1].shape() == in[2].shape(), "indices {} and updates {} differ in shape", in[1], in[2]);
  return {same_dtype(in[0], in[2]), in[0].shape()};
}

TensorType Blend::infer(Operands in) const {
  require_count(in, 3);
  require_float(in[0]);
  if (in[1].dtype() != DType::f32) require_indices(in[1]);
  require(in[0].rank() == 2 && in[1].rank() == 2 && in[1].shape() == in[2].shape(),
          "cannot blend the rows of {} at {} by {}", in[0], in[1], in[2]);
  return {same_dtype(in[0], in[2]), {in[1].dim(1), in[0].dim(1)}};
}

TensorType Reduce::infer(Operands in) const {
  const Value& x = only(in);
  require_ascending_axes(axes, x);
  if (kind != ReduceKind::min && kind != ReduceKind::max) require_number(x);
  Shape shape = x.shape();
  for (const int64_t axis : axes) shape[axis] = 1;
  if (widens) require_codes(x);
  return {widens ? DType::f32 : x.dtype(), shape};
}

TensorType Accumulate::infer(Operands in) const {
  const Value& x = only(in);
  require_axis(axis, x);
  require_number(x);
  require(kind == ReduceKind::sum || kind == ReduceKind::product, "there is no running {}", to_string(kind));
  return x.type();
}

TensorType TopK::infer(Operands in) const {
  const Value& x = only(in);
  require_axis(axis, x);
  require(count >= 0 && count <= x.dim(axis), "cannot take {} elements from axis {} of {}", count, axis, x);
  return {DType::i64, with_dim(x.shape(), axis, count)};
}

TensorType Softmax::infer(Operands in) const {
  const Value& x = only(in);
  require_axis(axis, x);
  require_float(x);
  return x.type();
}

TensorType Normalize::infer(Operands in) const {
  const Value& x = only(in);
  require_ascending_axes(axes, x);
  require_float(x);
  return x.type();
}

TensorType Resample::infer(Operands in) const {
  require_count(in, 1 + 2 * axes.rank());
  const Value& x = in[0];
  Shape shape = x.shape();
  for (int i = 0; i < axes.rank(); ++i) {
    require_axis(axes[i], x);
    require(!contains(subrange(axes, 0, i), axes[i]), "axes {} repeat", axes);
    const Value& indices = in[1 + 2 * i];
    const Value& weights = in[2 + 2 * i];
    require(indices.is_constant() && weights.is_constant() && indices.dtype() == DType::i32 && indices.rank() == 2 &&
                indices.dim(1) >= 1 && weights.type() == TensorType{DType::f32, indices.shape()},
            "{} and {} are not constant tables of indices and weights", indices, weights);
    require(x.dim(axes[i]) > 0 || indices.dim(0) == 0, "cannot enlarge the empty axis {} of {}", axes[i], x);
    if (indices.dim(1) > 1) require_float(x);
    shape[axes[i]] = indices.dim(0);
  }
  return {x.dtype(), shape};
}

TensorType MatMul::infer(Operands in) const {
  const bool is_coded = in.size() == 4;
  is_coded ? require_coded_factors(in) : require_count(in, 2);
  require(!is_coded || in[2].rank() + in[3].rank() == 0, "expected one zero point for each matrix");
  const Value& a = in[0];
  const Value& b = in[1];
  require(a.rank() >= 2 && b.rank() >= 2, "expected matrices, got {} and {}", a, b);
  require(a.dim(-1) == b.dim(-2), "cannot multiply {} by {}: inner sizes differ", a, b);
  require_number(a);
  const Shape batch = broadcast_shapes(subrange(a.shape(), 0, a.rank() - 2), subrange(b.shape(), 0, b.rank() - 2));
  return {is_coded ? DType::i32 : same_dtype(a, b), joined(batch, {a.dim(-2), b.dim(-1)})};
}

Value Attention::expanded(Operands in) const {
  const Value scores = matmul(in[0], in[1]) * scale;
  return matmul(softmax(in.size() > 3 ? scores + in[3] : scores, -1), in[2]);
}

TensorType Attention::infer(Operands in) const {
  if (in.size() != 4) require_count(in, 3);
  return expanded(in).type();
}

TensorType Recur::infer(Operands in) const {
  require_count(in, 4);
  const Value& x = in[0];
  require_float(x);
  require(x.rank() == 3 && x.dim(2) % gates() == 0, "expected steps, a batch and {} gates, got {}", gates(), x);
  require(clip >= 0, "cannot clip to a magnitude of {}", clip);
  const int64_t hidden = x.dim(2) / gates();
  const auto require_shape = [&](const Value& operand, const Shape& shape, std::string_view what) {
    require(operand.type() == TensorType{x.dtype(), shape}, "expected {} for {}, got {}", TensorType{x.dtype(), shape},
            what, operand);
  };
  require_shape(in[1], {hidden, x.dim(2)}, "the recurrent weights");
  require_shape(in[2], {x.dim(1), states() * hidden}, "the initial state");
  require_shape(in[3], {extras() * hidden}, "the peepholes or the recurrent bias");
  return {x.dtype(), with_dim(x.shape(), 2, states() * hidden)};
}

TensorType Conv::infer(Operands in) const {
  const bool is_coded = in.size() == 4;
  if (!is_coded) require_count(in, 3);
  require_filter(in, rows, columns, groups);
  const Value& x = in[0];
  const Value& weights = in[1];
  require(x.dim(3) % groups == 0 && x.dim(3) / groups == weights.dim(1),
          "weights {} in {} groups do not fit {} input channels", weights, groups, x.dim(3));
  if (is_coded) {
    require_coded_factors(in);
    require((in[2].rank() == 0 || in[2].shape() == Shape{x.dim(3)}) && in[3].shape() == Shape{weights.dim(0)},
            "zero points {} and {} do not fit {} and {}", in[2], in[3], x, weights);
  } else {
    if (x.dtype() != DType::i32) require_float(x);
    require_bias(in, weights.dim(0));
  }
  return {is_coded ? DType::i32 : x.dtype(),
          {x.dim(0), rows.positions(x.dim(1)), columns.positions(x.dim(2)), weights.dim(0)}};
}

TensorType ConvTranspose::infer(Operands in) const {
  require_count(in, 3);
  require_float(in[0]);
  require_filter(in, rows, columns, groups);
  const Value& x = in[0];
  const Value& weights = in[1];
  require(x.dim(3) == weights.dim(0), "weights {} do not fit {} input channels", weights, x.dim(3));
  const int64_t channels = Shape{weights.dim(1), groups}.elements();
  require_bias(in, channels);
  return {x.dtype(), {x.dim(0), transposed_length(rows, x.dim(1)), transposed_length(columns, x.dim(2)), channels}};
}

TensorType Pool::infer(Operands in) const {
  const Value& x = only(in);
  require_image(x);
  require_number(x);
  require(kind == ReduceKind::sum || kind == ReduceKind::max, "there is no {} pooling", to_string(kind));
  return {x.dtype(), {x.dim(0), rows.positions(x.dim(1)), columns.positions(x.dim(2)), x.dim(3)}};
}

TensorType ReadFrames::infer(Operands in) const {
  const Value& jobs = only(in);
  require(jobs.dtype() == DType::u32 && jobs.rank() == 2 && jobs.dim(1) == FrameJob::words(),
          "expected a block of frames, got {}", jobs);
  require(height >= 1 && width >= 1 && (channels == 1 || channels == 3), "a frame cannot become {}x{} with {} channels",
          width, height, channels);
  return {DType::f32, {jobs.dim(0), height, width, channels}};
}

}  // namespace tercel
