#include "devices/cuda/layers/fixed_steps.h"

#include <cmath>

#include "devices/cuda/layers/maps.h"

namespace tercel::cuda {
namespace {

using FixedActivation = FixedEpilogue::Activation;

FixedActivation fixed_activation_of(const Value& step) {
  constexpr std::pair<UnaryKind, FixedActivation> kKnown[]{{UnaryKind::sigmoid, FixedActivation::sigmoid},
                                                           {UnaryKind::silu, FixedActivation::silu},
                                                           {UnaryKind::gelu, FixedActivation::gelu},
                                                           {UnaryKind::gelu_tanh, FixedActivation::gelu_tanh},
                                                           {UnaryKind::hard_swish, FixedActivation::hard_swish}};
  for (const auto& [kind, activation] : kKnown) {
    if (is(step, kind)) return activation;
  }
  return FixedActivation::none;
}

void take_activation(StepChain& chain, FixedEpilogue& epilogue) {
  const auto is_number = [](double number) { return !std::isnan(number); };
  const std::optional<float> low = chain.take_number(BinaryKind::max, is_number);
  const std::optional<float> high = chain.take_number(BinaryKind::min, is_number);
  if (low || high) {
    epilogue.activation = FixedActivation::clamp;
    epilogue.low = low.value_or(-INFINITY);
    epilogue.high = high.value_or(INFINITY);
  } else if (const std::optional<float> slope = chain.take_number(BinaryKind::prelu, is_number)) {
    epilogue.activation = FixedActivation::leaky_relu;
    epilogue.slope = *slope;
  } else {
    chain.take(
        [&](const Value& step) { return (epilogue.activation = fixed_activation_of(step)) != FixedActivation::none; });
  }
}

bool is_cast_to(const Value& step, DType dtype) { return step.as<Cast>() && step.dtype() == dtype; }

/// One long row serves any number of channels. An operand with a number for each channel needs a row for each pixel.
std::array<int64_t, 2> row_lengths_for(const Shape& shape) {
  return {shape.elements(), shape.rank() > 0 ? shape[-1] : 1};
}

}  // namespace

bool has_whole_runs(const View& view, int64_t width) {
  bool whole = view.strides[-1] == 1 && view.shape[-1] % width == 0 && view.offset % width == 0;
  for (int axis = 0; axis + 1 < view.shape.rank(); ++axis)
    whole &= view.shape[axis] == 1 || view.strides[axis] % width == 0;
  return whole;
}

std::optional<View> as_rows(const View& view, int64_t columns) {
  const std::optional<View> rows = view.reshaped({view.shape.elements() / columns, columns});
  return rows && (columns == 1 || rows->strides[1] == 1) ? rows : std::nullopt;
}

Rows rows_of(Builder& builder, const View& rows) {
  return {builder.address(rows), rows.shape[0] > 1 ? static_cast<int>(rows.strides[0]) : 0};
}

FixedSteps::FixedSteps(Builder& builder, StepChain chain, DType dtype, int64_t columns, const View& bias)
    : builder_(builder), columns_(columns), epilogue_{.dtype = dtype} {
  const Shape shape = builder.result().shape;
  const auto take = [&](BinaryKind kind, View& term) {
    chain.take(kind, [&](Graph::Id other) {
      return static_cast<bool>(term = as_rows(builder.view(other).broadcast(shape), columns).value_or(View()));
    });
  };
  auto& [scale, first_term, second_term, skip] = terms_;
  if (bias) {
    first_term = *as_rows(bias.broadcast(shape), columns);
  } else {
    take(BinaryKind::mul, scale);
    if (!scale && shape.rank() > 2 && columns == shape[-1]) {
      chain.take(BinaryKind::mul, [&](Graph::Id other) {
        const View gates = builder.view(other);
        if (gates.shape != with_dim(with_dim(filled(shape.rank(), 1), 0, shape[0]), -1, columns)) return false;
        epilogue_.rows_of_scale = Divisor(shape.elements() / gates.shape.elements());
        return static_cast<bool>(scale = as_rows(gates, columns).value_or(View()));
      });
    }
    take(BinaryKind::add, first_term);
  }
  take(BinaryKind::add, second_term);
  take_activation(chain, epilogue_);
  take(BinaryKind::add, skip);
  if (chain.left() == 1) chain.take([](const Value& step) { return is_cast_to(step, DType::f32); });

  done_ = chain.done();
  epilogue_.has_packs = columns % pack_width(dtype) == 0 && std::ranges::all_of(terms_, [&](const View& term) {
                          return !term || has_packs(builder, term);
                        });
}

void FixedSteps::run(FunctionRef<void(const FixedEpilogue&)> launch) {
  const View target = is_complete() ? builder_.result() : builder_.staging();
  Rows* const terms[]{&epilogue_.scale, &epilogue_.bias, &epilogue_.residual, &epilogue_.skip};
  for (size_t i = 0; i < std::size(terms); ++i) {
    if (terms_[i]) *terms[i] = rows_of(builder_, terms_[i]);
  }
  epilogue_.result = rows_of(builder_, *as_rows(target, columns_));
  launch(epilogue_);
  if (!is_complete()) finish_from(builder_, target, {}, done_);
}

void map_rows(Builder& builder, const View& rows, FixedEpilogue epilogue, int64_t parts) {
  epilogue.has_packs &= has_packs(builder, rows);
  const int64_t width = epilogue.has_packs ? pack_width(epilogue.dtype) : 1;
  builder.add(Launch{FixedMapKernel{.threads = static_cast<int>(rows.shape.elements() / width),
                                    .threads_of_row = Divisor(rows.shape[1] / width),
                                    .x = rows_of(builder, rows),
                                    .parts = static_cast<int>(parts),
                                    .part_pitch = static_cast<int>(rows.shape.elements()),
                                    .epilogue = epilogue}});
}

bool try_fixed_map(Builder& builder, const View& start, StepChain chain, const View& bias) {
  DType dtype = builder.dtype(start);
  if (!is_real(dtype)) return false;
  // What follows a narrowing would see the digits that it should have lost.
  if (!bias && chain.left() == 1 && chain.take([](const Value& step) { return is_cast_to(step, DType::f16); })) {
    dtype = DType::f16;
  }
  const Shape shape = builder.result().shape;
  for (const int64_t columns : row_lengths_for(shape)) {
    const std::optional<View> rows = as_rows(start.broadcast(shape), columns);
    if (!rows || !has_packs(builder, *rows) || (bias && columns != shape[-1])) continue;
    FixedSteps steps(builder, chain, dtype, columns, bias);
    if (!steps.is_complete() || !steps.works_in_packs()) continue;
    steps.run([&](const FixedEpilogue& epilogue) { map_rows(builder, *rows, epilogue); });
    return true;
  }
  return false;
}

bool try_fixed_copy(Builder& builder, const View& from, const View& to, int64_t columns) {
  const DType dtype = builder.dtype(to);
  if (!is_real(dtype) || builder.dtype(from) != dtype) return false;
  const std::optional<View> source = as_rows(from, columns);
  const std::optional<View> target = as_rows(to, columns);
  if (!source || !target || !has_packs(builder, *source) || !has_packs(builder, *target)) return false;
  map_rows(builder, *source, {.result = rows_of(builder, *target), .dtype = dtype, .has_packs = true});
  return true;
}

}  // namespace tercel::cuda
