// Convolutions other than depthwise ones: whether a library computes them, and the layer for our own kernel.

#include "devices/cuda/layers/conv_cost.h"
#include "devices/cuda/layers/fixed_steps.h"
#include "devices/cuda/layers/heads.h"

namespace tercel::cuda {
namespace {

/// The kernel gathers an image of few channels element by element, so it can transpose and narrow it on the way.
View image_of(Builder& builder) {
  const Graph::Id id = builder.operand(0);
  const Value& x = builder.graph()[id];
  if (x.dim(3) >= pack_width(x.dtype())) return builder.coalesced(id);
  if (x.is_constant() || !x.as<Cast>() || x.operand(0).dtype() != DType::f32) return builder.view(id);
  const Graph::Id wide = builder.graph().operands(id)[0];
  return builder.can_view(wide) ? builder.view(wide) : builder.view(id);
}

/// Places in the padding get an index too, and so do the zeros that fill each filter's last step.
bool can_index_windows(const Conv& op, const View& x, const ConvWork& work) {
  const auto reach = [&](const Window& window, int axis) {
    return (window.before + window.after) * std::abs(x.strides[axis]);
  };
  constexpr int64_t kRoom = 1 << 30;
  return reach(op.rows, 1) + reach(op.columns, 2) < kRoom &&
         work.groups * work.outputs * work.steps() * ConvTile::kStepBytes / work.element_bytes() <= kRoom;
}

bool suits_library(const Builder& builder, const ConvWork& work, const Tiling& tiling) {
  const Value& y = builder.head();
  // In f32, cuDNN transposes every tensor to channels-first and back.
  if (!is_pointwise(y) && (work.math == Math::f32 || work.math == Math::split_f32)) return false;
  // cuBLAS beats tensor cores in f32 only where there is next to nothing to fill a tile with.
  if (work.math == Math::split_f32) return work.pixels <= 4;
  // cuDNN has kernels for groups of four channels. Other ragged channels it pads, in passes of their own.
  if (work.groups > 1 && y.operand(1).dim(1) == 4 && work.outputs == 4) return true;
  if (!work.has_packs || work.outputs % pack_width(y.dtype()) != 0) return false;
  return library_microseconds(work, builder.gpu(), !library_does_all_steps(builder)) < tiling.microseconds;
}

View weights_in_steps(Builder& builder, const ConvWork& work) {
  const Value& given = builder.head().operand(1);
  const Value weights = transpose(given, {0, 2, 3, 1});
  const int64_t spare = work.steps() * ConvTile::kStepBytes / work.element_bytes() - work.depth;
  if (spare == 0) return builder.constant(weights);
  return builder.constant(pad(reshape(weights, {given.dim(0), work.depth}), {0, 0}, {0, spare}, scalar_like(0, given)));
}

void add_convolution(Builder& builder, const View& x, const ConvWork& work, const Tiling& tiling) {
  const Value& y = builder.head();
  const Conv& op = *y.as<Conv>();
  const ConvTile& tile = ConvKernel::kTiles[tiling.tile];
  const int64_t across = ceil_div(work.outputs, tile.channels);
  const int64_t down = ceil_div(work.pixels, tile.pixels);
  const int64_t parts = ceil_div(work.steps(), tiling.steps_of_part);
  ConvKernel kernel{.blocks = static_cast<int>(across * work.groups * down * parts),
                    .shared_bytes = tile.shared_bytes(static_cast<int>(tiling.steps_of_part)),
                    .math = work.math,
                    .tile = tiling.tile,
                    .tiles_across = Divisor(across),
                    .groups = Divisor(work.groups),
                    .tiles_down = Divisor(down),
                    .steps_of_part = static_cast<int>(tiling.steps_of_part),
                    .x = builder.address(x),
                    .has_packs = work.has_packs,
                    .down = slide_along(x, 1, op.rows),
                    .across = slide_along(x, 2, op.columns),
                    .image_pitch = static_cast<int>(x.strides[0]),
                    .channel_pitch = static_cast<int>(x.strides[3]),
                    .inputs = Divisor(y.operand(1).dim(1)),
                    .taps_across = Divisor(op.columns.size),
                    .depth = static_cast<int>(work.depth),
                    .weights = builder.address(weights_in_steps(builder, work)),
                    .steps = static_cast<int>(work.steps()),
                    .pixels = static_cast<int>(work.pixels),
                    .width = Divisor(y.dim(2)),
                    .height = Divisor(y.dim(1)),
                    .outputs = static_cast<int>(work.outputs)};
  const auto launch = [&](const FixedEpilogue& epilogue) {
    kernel.epilogue = epilogue;
    kernel.epilogue.has_packs &= work.outputs % pack_width(y.dtype()) == 0;
    builder.add(Launch{kernel});
  };
  FixedSteps(builder, y.dim(3), builder.dense(builder.operand(2))).run([&](const FixedEpilogue& epilogue) {
    if (parts == 1) return launch(epilogue);
    const View sums = builder.scratch({DType::f32, {parts * work.pixels, y.dim(3)}});
    launch({.result = rows_of(builder, sums), .dtype = y.dtype(), .has_packs = true});
    map_rows(builder, sums.part(0, 0, work.pixels), epilogue, parts);
  });
}

}  // namespace

bool is_pointwise(const Value& y) {
  const auto* op = y.as<Conv>();
  return op != nullptr && op->groups == 1 && op->rows == Window() && op->columns == Window();
}

std::optional<Math> math_for(const Builder& builder) {
  const Abilities& gpu = builder.gpu();
  if (builder.head().dtype() == DType::f16) return gpu.has_tensor_cores ? std::optional(Math::f16) : std::nullopt;
  if (builder.site().allows_tf32() && gpu.has_tensor_cores) return Math::tf32;
  return gpu.has_quick_tf32 ? Math::split_f32 : Math::f32;
}

MadeLayer make_convolution(Builder& builder) {
  const Value& y = builder.head();
  const Conv& op = *y.as<Conv>();
  const Value& weights = y.operand(1);
  const std::optional<Math> math = math_for(builder);
  if (!math || !weights.is_constant()) return make_library_convolution(builder);

  const View x = image_of(builder);
  const ConvWork work{.math = *math,
                      .groups = op.groups,
                      .pixels = y.elements() / y.dim(3),
                      .outputs = y.dim(3) / op.groups,
                      .depth = weights.elements() / y.dim(3),
                      .input_elements = x.shape.elements(),
                      .has_packs = has_packs(builder, x) && weights.dim(1) % pack_width(y.dtype()) == 0};
  const Tiling tiling = best_tiling(work, builder.gpu());
  if (!can_index_windows(op, x, work) || suits_library(builder, work, tiling)) return make_library_convolution(builder);
  add_convolution(builder, x, work, tiling);
  return builder.finish(fmt::format("conv {}x{}", op.rows.size, op.columns.size),
                        2.0 * static_cast<double>(y.elements() * work.depth));
}

}  // namespace tercel::cuda
