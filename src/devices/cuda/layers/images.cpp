// Layers in which a pixel is made from a few others.

#include <algorithm>

#include "devices/cuda/layers/fixed_steps.h"
#include "devices/cuda/layers/heads.h"

namespace tercel::cuda {
namespace {

bool try_square_window(Builder& builder, const Pool& op, const View& x) {
  using Kernel = SquareWindowKernel;
  const Value& y = builder.head();
  const bool is_conv = y.as<Conv>() != nullptr;
  const auto* form = std::ranges::find_if(Kernel::kForms, [&](const Kernel::Form& each) {
    return op.rows.size == each.size && op.columns.size == each.size && op.columns.stride == each.stride &&
           (each.is_max_pool ? op.kind == ReduceKind::max : is_conv);
  });
  if (form == std::end(Kernel::kForms) || op.rows.dilation != 1 || op.columns.dilation != 1) return false;
  FixedSteps steps(builder, y.dim(3), is_conv ? builder.dense(builder.operand(2)) : View());
  if (!has_packs(builder, x) || !steps.works_in_packs()) return false;

  const bool is_small = y.elements() / Kernel::kPixels / Kernel::kFewChannels <= kPlentyOfThreads;
  const int64_t packs = y.dim(3) / (is_small ? Kernel::kFewChannels : pack_width(y.dtype()));
  const int64_t pairs = ceil_div(y.dim(2), Kernel::kPixels);
  const Address weights = is_conv ? builder.address(builder.transposed(builder.operand(1), {1, 2, 3, 0})) : Address();
  steps.run([&](const FixedEpilogue& epilogue) {
    builder.add(Launch{Kernel{.threads = static_cast<int>(y.dim(0) * y.dim(1) * pairs * packs),
                              .form = static_cast<int>(form - Kernel::kForms),
                              .takes_few_channels = is_small,
                              .x = builder.address(x),
                              .weights = weights,
                              .down = slide_along(x, 1, op.rows),
                              .across = slide_along(x, 2, op.columns),
                              .image_pitch = static_cast<int>(x.strides[0]),
                              .packs = Divisor(packs),
                              .pairs = Divisor(pairs),
                              .height = Divisor(y.dim(1)),
                              .width = static_cast<int>(y.dim(2)),
                              .epilogue = epilogue}});
  });
  return true;
}

void add_any_window(Builder& builder, const Pool& op, const View& x) {
  using Kind = WindowKernel::Kind;
  const Value& y = builder.head();
  const Row channels(y.dim(3));
  const int64_t pixels =
      std::clamp<int64_t>(channels.threads(y.elements()) / kPlentyOfThreads, 1, WindowKernel::kMaxPixels);
  const int64_t runs = ceil_div(y.dim(2), pixels);
  WindowKernel kernel{.threads = channels.threads(y.elements() / y.dim(2) * runs),
                      .kind = op.kind == ReduceKind::max ? Kind::max : Kind::sum,
                      .has_whole_quads = has_whole_runs(x, kQuad),
                      .x = builder.address(x),
                      .down = slide_along(x, 1, op.rows),
                      .across = slide_along(x, 2, op.columns),
                      .image_pitch = static_cast<int>(x.strides[0]),
                      .channel_pitch = static_cast<int>(x.strides[3]),
                      .channels = channels,
                      .width = static_cast<int>(y.dim(2)),
                      .pixels = static_cast<int>(pixels),
                      .runs = Divisor(runs),
                      .height = Divisor(y.dim(1)),
                      .epilogue = epilogue_of(builder)};
  if (y.as<Conv>()) {
    const View bias = builder.dense(builder.operand(2));
    kernel.kind = Kind::convolve;
    kernel.has_whole_quads &= has_whole_runs(bias, kQuad);
    kernel.weights = builder.address(builder.transposed(builder.operand(1), {1, 2, 3, 0}));
    kernel.bias = builder.address(bias);
  }
  builder.add(Launch{kernel});
}

}  // namespace

Slide slide_along(const View& x, int axis, const Window& window) {
  return {static_cast<int>(window.size),   static_cast<int>(window.stride), static_cast<int>(window.dilation),
          static_cast<int>(window.before), static_cast<int>(x.shape[axis]), static_cast<int>(x.strides[axis])};
}

MadeLayer make_window(Builder& builder) {
  const Value& y = builder.head();
  const auto* conv = y.as<Conv>();
  const Pool op = conv != nullptr ? Pool{ReduceKind::sum, conv->rows, conv->columns} : *y.as<Pool>();
  const View x = builder.coalesced(builder.operand(0));
  if (!try_square_window(builder, op, x)) add_any_window(builder, op, x);
  const std::string_view kind = conv != nullptr ? "depthwise" : op.kind == ReduceKind::max ? "max pool" : "sum pool";
  return builder.finish(fmt::format("{} {}x{}", kind, op.rows.size, op.columns.size),
                        conv != nullptr ? 2.0 * y.elements() * op.rows.size * op.columns.size : 0);
}

MadeLayer make_resample(Builder& builder) {
  const Value& y = builder.head();
  const Dims& axes = y.as<Resample>()->axes;
  ResampleKernel kernel{.x = builder.address(builder.dense(builder.operand(0))), .epilogue = epilogue_of(builder)};
  for (int i = 0; i < axes.rank(); ++i) {
    const View indices = builder.dense(builder.operand(1 + 2 * i));
    // GCC 12 loses a member if the list is assigned to the conditional itself.
    ResampleKernel::Table& table = i == 0 ? kernel.down : kernel.across;
    table = {builder.address(indices), builder.address(builder.dense(builder.operand(2 + 2 * i))),
             static_cast<int>(indices.shape[1]), static_cast<int>(y.operand(0).dim(axes[i])),
             Divisor(indices.shape[0])};
  }
  const int64_t inner = subrange(y.shape(), axes.rank() == 0 ? 0 : static_cast<int>(axes[-1]) + 1, y.rank()).elements();
  kernel.inner = Row(inner, kernel.epilogue.width_for(inner));
  kernel.threads = kernel.inner.threads(y.elements());
  builder.add(Launch{kernel});
  return builder.finish("resample");
}

MadeLayer make_blend(Builder& builder) {
  const Value& y = builder.head();
  const Row row(y.dim(1));
  builder.add(
      Launch{BlendKernel{.threads = row.threads(y.elements()),
                         .taps = static_cast<int>(y.operand(1).dim(0)),
                         .points = static_cast<int>(y.dim(0)),
                         .row = row,
                         .rows = {static_cast<int>(y.operand(0).dim(0)), builder.fault("an index is out of range")},
                         .x = builder.address(builder.dense(builder.operand(0))),
                         .indices = builder.address(builder.dense(builder.operand(1))),
                         .weights = builder.address(builder.dense(builder.operand(2))),
                         .epilogue = epilogue_of(builder)}});
  return builder.finish("blend");
}

MadeLayer make_frames(Builder& builder) {
  const Value& y = builder.head();
  const int64_t across = ceil_div(y.dim(2), FrameKernel::kTileWidth);
  const int64_t down = ceil_div(y.dim(1), FrameKernel::kTileHeight);
  const FrameKernel kernel{.blocks = static_cast<int>(y.dim(0) * down * across),
                           .jobs = builder.address(builder.dense(builder.operand(0))),
                           .height = static_cast<int>(y.dim(1)),
                           .width = static_cast<int>(y.dim(2)),
                           .channels = static_cast<int>(y.dim(3)),
                           .tiles_across = Divisor(across),
                           .tiles_down = Divisor(down),
                           .epilogue = epilogue_of(builder)};
  builder.add(Launch{kernel});
  return builder.finish("read frames");
}

}  // namespace tercel::cuda
