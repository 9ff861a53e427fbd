#include <algorithm>

#include "devices/common/expansions.h"
#include "devices/cuda/layers/heads.h"
#include "passes/rewrite.h"

namespace tercel::cuda {
namespace {

bool is_for_gpu(const Value& y) { return y.elements() > 0 && role_of(y) != Fusion::Role::none; }

/// One run of adjacent axes at a time, from the last.
Value reduce_each_run(ReduceKind kind, Value x, const Dims& all) {
  for (Dims axes = all; axes.rank() > 0;) {
    int first = 0;
    while (!Lines::along(x.shape(), subrange(axes, first, axes.rank()))) ++first;
    x = reduce(kind, x, subrange(axes, first, axes.rank()));
    axes = subrange(axes, 0, first);
  }
  return x;
}

Value split_reduction(const Site& site) {
  const Value& y = site.value;
  const auto* op = y.as<Reduce>();
  if (op == nullptr || !is_for_gpu(y) || Lines::along(y.operand(0).shape(), op->axes)) return {};
  return reduce_each_run(op->kind, y.operand(0), op->axes);
}

/// Softmax and Normalize as their formulas, where a block for each line would not do.
Value expand_rescaling(const Site& site) {
  const Value& y = site.value;
  const auto* normalize = y.as<Normalize>();
  if ((normalize == nullptr && !y.as<Softmax>()) || !is_for_gpu(y)) return {};
  const Dims axes = normalize != nullptr ? normalize->axes : Dims{y.as<Softmax>()->axis};
  if (const std::optional<Lines> lines = Lines::along(y.shape(), axes); lines && !lines->need_splitting()) return {};
  // Squares and sums would overflow f16.
  const Value x = cast(y.operand(0), DType::f32);
  const Value formula = normalize != nullptr ? expand_normalize(*normalize, x, reduce_each_run)
                                             : expand_softmax(*y.as<Softmax>(), x, reduce_each_run);
  return cast(formula, y.dtype());
}

/// The kernel takes one axis or two adjacent ones, of floats.
Value split_resampling(const Site& site) {
  const Value& y = site.value;
  const auto* op = y.as<Resample>();
  if (op == nullptr || y.elements() == 0) return {};
  const Dims& axes = op->axes;
  const bool has_kernel = is_float(y.dtype()) && (axes.rank() < 2 || (axes.rank() == 2 && axes[1] == axes[0] + 1));
  return has_kernel ? Value() : resample_each_axis(y);
}

/// What one side is padded more than the other becomes a Pad.
Value even_out_padding(const Site& site) {
  const Value& y = site.value;
  const auto* op = y.as<Conv>();
  if (op == nullptr || !is_for_gpu(y) || is_depthwise(y) || has_even_padding(y)) return {};
  Conv even = *op;
  for (Window* window : {&even.rows, &even.columns})
    window->before = window->after = std::min(window->before, window->after);
  const Value padded =
      pad(y.operand(0), {0, op->rows.before - even.rows.before, op->columns.before - even.columns.before, 0},
          {0, op->rows.after - even.rows.after, op->columns.after - even.columns.after, 0}, scalar_like(0, y));
  return {even, {padded, y.operand(1), y.operand(2)}};
}

/// A transposed convolution without padding, which is then extended and cropped. The bias reaches the extension too.
Value crop_afterwards(const Site& site) {
  const Value& y = site.value;
  const auto* op = y.as<ConvTranspose>();
  if (op == nullptr || !is_for_gpu(y) || has_even_padding(y)) return {};
  ConvTranspose bare = *op;
  for (Window* window : {&bare.rows, &bare.columns}) window->before = window->after = 0;
  const Value whole(bare, {y.operand(0), y.operand(1), full({y.dim(3)}, 0, y.dtype())});
  const auto positive = [](int64_t rows, int64_t columns) {
    return Dims{0, std::max<int64_t>(rows, 0), std::max<int64_t>(columns, 0), 0};
  };
  const Value extended = pad(whole, positive(-op->rows.before, -op->columns.before),
                             positive(-op->rows.after, -op->columns.after), scalar_like(0, y));
  return slice(extended, positive(op->rows.before, op->columns.before), filled(4, 1), y.shape()) + y.operand(2);
}

}  // namespace

Graph legalize(Graph graph) {
  static constexpr Rule kRules[] = {split_reduction, expand_rescaling, split_resampling, even_out_padding,
                                    crop_afterwards};
  return rewrite(std::move(graph), kRules);
}

}  // namespace tercel::cuda
