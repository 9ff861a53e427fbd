// Layers that work along an axis.

#include <algorithm>
#include <bit>

#include "devices/cuda/layers/fixed_steps.h"
#include "devices/cuda/layers/heads.h"

namespace tercel::cuda {
namespace {

constexpr int64_t kWarp = 32;

/// The most terms that one thread adds up. Longer sums would lose precision, and take long.
constexpr int64_t kLongestSum = 1024;

int64_t power_of_two_from(int64_t count) { return static_cast<int64_t>(std::bit_ceil(static_cast<size_t>(count))); }

/// Gives a thread four elements or more, and a warp adjacent ones.
Teams teams_for(const Lines& lines) {
  const int64_t count = lines.outer * lines.inner;
  const int64_t side_by_side = std::min(power_of_two_from(lines.inner), kWarp);
  int64_t lanes = std::min(power_of_two_from(ceil_div(lines.length, 4)), kBlockThreads / side_by_side);
  while (lanes * side_by_side > kWarp && count * lanes > 2 * kPlentyOfThreads) lanes /= 2;
  return {static_cast<int>(count), static_cast<int>(lines.length), Divisor(lines.inner),
          std::countr_zero(static_cast<size_t>(lanes))};
}

int blocks_for(const Teams& teams) { return static_cast<int>(ceil_div(teams.lines, teams.per_block())); }

/// Into how many parts to cut each line.
int64_t parts_for(const Lines& lines) {
  const Teams teams = teams_for(lines);
  const int64_t terms = ceil_div(lines.length, teams.lanes());
  const int64_t to_fill = kPlentyOfThreads / (int64_t{teams.lines} * teams.lanes());
  // A second launch costs as much as a few dozen loads in a row.
  const int64_t worthwhile = terms > 64 ? terms / 16 : 1;
  return std::max(std::min(to_fill, worthwhile), ceil_div(terms, kLongestSum));
}

Lines lines_of(const Builder& builder, const Dims& axes) {
  return *Lines::along(builder.head().operand(0).shape(), axes);
}

bool try_short_rows(Builder& builder, const Lines& lines, bool is_softmax, float epsilon) {
  if (lines.inner > 1) return false;
  const int64_t packs = lines.length / pack_width(builder.head().dtype());
  // Most of a warp would idle on shorter rows.
  if (packs < kWarp / 4 || packs > ShortRowKernel::kMaxPacks) return false;
  const View x = *as_rows(builder.dense(builder.operand(0)), lines.length);
  FixedSteps steps(builder, lines.length);
  if (!has_packs(builder, x) || !steps.works_in_packs()) return false;
  steps.run([&](const FixedEpilogue& epilogue) {
    builder.add(Launch{ShortRowKernel{.blocks = static_cast<int>(ceil_div(lines.outer, kBlockWarps)),
                                      .rows = static_cast<int>(lines.outer),
                                      .length = static_cast<int>(lines.length),
                                      .is_softmax = is_softmax,
                                      .epsilon = epsilon,
                                      .x = rows_of(builder, x),
                                      .epilogue = epilogue}});
  });
  return true;
}

void add_any_lines(Builder& builder, const Lines& lines, bool is_softmax, float epsilon) {
  RescaleKernel kernel{.is_softmax = is_softmax,
                       .epsilon = epsilon,
                       .x = builder.address(builder.dense(builder.operand(0))),
                       .teams = teams_for(lines),
                       .epilogue = epilogue_of(builder)};
  kernel.blocks = blocks_for(kernel.teams);
  kernel.width = lines.inner == 1 ? kernel.epilogue.width_for(lines.length) : 1;
  builder.add(Launch{kernel});
}

}  // namespace

std::optional<Lines> Lines::along(const Shape& shape, const Dims& axes) {
  Lines lines;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool is_along = contains(axes, axis);
    if (is_along && shape[axis] > 1 && lines.inner > 1) return std::nullopt;
    (is_along ? lines.length : lines.length > 1 ? lines.inner : lines.outer) *= shape[axis];
  }
  return lines;
}

bool Lines::need_splitting() const { return parts_for(*this) > 1; }

MadeLayer make_reduce(Builder& builder) {
  const Reduce& op = *builder.head().as<Reduce>();
  Lines lines = lines_of(builder, op.axes);
  const float divisor = op.kind == ReduceKind::mean ? static_cast<float>(lines.length) : 1;
  View x = builder.dense(builder.operand(0));
  do {
    const int64_t part_length = ceil_div(lines.length, parts_for(lines));
    const int64_t parts = ceil_div(lines.length, part_length);
    ReduceKernel kernel{.kind = op.kind,
                        .divisor = parts == 1 ? divisor : 1,
                        .x = builder.address(x),
                        .teams = teams_for(lines),
                        .parts = Divisor(parts),
                        .part_length = static_cast<int>(part_length)};
    kernel.teams.lines *= static_cast<int>(parts);
    kernel.blocks = blocks_for(kernel.teams);
    if (parts > 1) x = builder.scratch({DType::f32, {kernel.teams.lines}});
    kernel.epilogue = parts > 1 ? plain_store(builder, x) : epilogue_of(builder);
    builder.add(Launch{kernel});
    lines.length = parts;
  } while (lines.length > 1);
  return builder.finish(std::string(to_string(op.kind)));
}

MadeLayer make_rescale(Builder& builder) {
  const auto* normalize = builder.head().as<Normalize>();
  const Lines lines =
      lines_of(builder, normalize != nullptr ? normalize->axes : Dims{builder.head().as<Softmax>()->axis});
  const bool is_softmax = normalize == nullptr;
  const float epsilon = is_softmax ? 0 : static_cast<float>(normalize->epsilon);
  if (!try_short_rows(builder, lines, is_softmax, epsilon)) add_any_lines(builder, lines, is_softmax, epsilon);
  return builder.finish(is_softmax ? "softmax" : "normalize");
}

MadeLayer make_accumulate(Builder& builder) {
  const Accumulate& op = *builder.head().as<Accumulate>();
  const Teams teams = teams_for(lines_of(builder, {op.axis}));
  const View staged = builder.staging();
  builder.add(Launch{AccumulateKernel{teams.lines, op.kind, builder.address(builder.dense(builder.operand(0))),
                                      builder.address(staged), teams}});
  finish_from(builder, staged);
  return builder.finish("accumulate");
}

MadeLayer make_top_k(Builder& builder) {
  const TopK& op = *builder.head().as<TopK>();
  const Lines lines = lines_of(builder, {op.axis});
  builder.add(Launch{RankKernel{.threads = static_cast<int>(builder.head().operand(0).elements()),
                                .count = static_cast<int>(op.count),
                                .largest = op.largest,
                                .length = Divisor(lines.length),
                                .inner = Divisor(lines.inner),
                                .x = builder.address(builder.dense(builder.operand(0))),
                                .result = builder.address(builder.result())}});
  return builder.finish("top k");
}

}  // namespace tercel::cuda
