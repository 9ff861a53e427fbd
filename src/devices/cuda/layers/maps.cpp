#include "devices/cuda/layers/maps.h"

#include <algorithm>

#include "devices/cuda/layers/fixed_steps.h"
#include "reference/reference.h"

namespace tercel::cuda {
namespace {

static_assert(Epilogue::kMaxSteps > Fusion::kMaxSteps);

/// Puts an epilogue together, step by step.
class EpilogueBuilder {
 public:
  /// `start` is the value that the epilogue is handed, or -1 for one that the graph does not name.
  EpilogueBuilder(Builder& builder, const View& result, Graph::Id start)
      : builder_(builder), views_{result}, held_{start} {}

  /// For a `MapKernel`.
  void start_from(const View& view) {
    input(view);
    starts_from_memory_ = true;
  }

  /// `sum` is the value that this gives.
  void add(const View& term, Graph::Id sum) {
    Epilogue::Step& step = epilogue_.steps[epilogue_.step_count++];
    step.operation = {Operation::Family::binary, static_cast<std::uint8_t>(BinaryKind::add)};
    step.sources[1] = input(term);
    held_.push_back(sum);
  }

  void apply(std::span<const Graph::Id> steps) {
    for (const Graph::Id id : steps) {
      Epilogue::Step& step = epilogue_.steps[epilogue_.step_count++];
      step.operation = operation_of(builder_.graph()[id]);
      std::ranges::transform(builder_.graph().operands(id), step.sources, [&](Graph::Id from) { return source(from); });
      held_.push_back(id);
    }
  }

  Epilogue finish() {
    const Merged merged(views_);
    epilogue_.axes = merged.axes;
    epilogue_.result = merged.strided(builder_, 0);
    for (size_t i = 1; i < views_.size(); ++i) epilogue_.inputs[epilogue_.input_count++] = merged.strided(builder_, i);
    return epilogue_;
  }

  void launch() {
    MapKernel kernel{.epilogue = finish()};
    kernel.row = Row(kernel.epilogue.axes.sizes[0].value());
    kernel.threads = kernel.row.threads(views_[0].shape.elements());
    builder_.add(Launch{kernel});
  }

 private:
  using Source = Epilogue::Source;

  Source source(Graph::Id id) {
    if (id == held_.back()) return {};
    if (const auto earlier = std::ranges::find(held_, id); earlier != held_.end()) {
      const auto step = static_cast<std::uint8_t>(earlier - held_.begin());
      if (step == 0 && starts_from_memory_) return {Source::Kind::input, 0};
      epilogue_.steps[step].keeps_previous = true;
      return {Source::Kind::kept, step};
    }
    if (const auto number = reference::scalar_value(builder_.graph()[id])) {
      return {Source::Kind::number, 0, static_cast<float>(*number)};
    }
    return input(builder_.coalesced(id));
  }

  Source input(const View& view) {
    views_.push_back(view.broadcast(views_[0].shape));
    return {Source::Kind::input, static_cast<std::uint8_t>(views_.size() - 2)};
  }

  Builder& builder_;
  Epilogue epilogue_;
  std::vector<View> views_;      ///< The result, then the inputs.
  std::vector<Graph::Id> held_;  ///< The value that each step is handed.
  bool starts_from_memory_ = false;
};

/// The axis along which a copy's source is adjacent, if the copy needs tiles. Otherwise 0.
int tiled_axis(const Merged& merged) {
  constexpr int kShortest = 8;
  const int* from = merged.strides[0].of;
  const auto axis = static_cast<int>(std::find(from, from + merged.axes.rank, 1) - from);
  const bool crosses = axis < merged.axes.rank && from[0] != 0 && merged.strides[1].of[0] == 1;
  return crosses && std::min(merged.axes.sizes[0].value(), merged.axes.sizes[axis].value()) >= kShortest ? axis : 0;
}

TransposeKernel in_tiles(Builder& builder, const Merged& merged, int down) {
  TransposeKernel kernel{.blocks = 1,
                         .width = merged.axes.sizes[0].value(),
                         .height = merged.axes.sizes[down].value(),
                         .from_pitch = merged.strides[0].of[0],
                         .to_pitch = merged.strides[1].of[down],
                         .tiles = merged.axes,
                         .from = merged.strided(builder, 0),
                         .to = merged.strided(builder, 1)};
  std::swap(kernel.tiles.sizes[1], kernel.tiles.sizes[down]);
  for (Strided* side : {&kernel.from, &kernel.to}) std::swap(side->strides.of[1], side->strides.of[down]);
  for (const int axis : {0, 1}) {
    const int64_t tiles = ceil_div(kernel.tiles.sizes[axis].value(), TransposeKernel::kSide);
    kernel.tiles.sizes[axis] = Divisor(tiles);
    for (Strided* side : {&kernel.from, &kernel.to}) side->strides.of[axis] *= tiles > 1 ? TransposeKernel::kSide : 0;
  }
  for (const Divisor& size : kernel.tiles.sizes) kernel.blocks *= size.value();
  return kernel;
}

}  // namespace

Merged::Merged(std::span<const View> all) : views(all), strides(all.size()) {
  const Shape& shape = views[0].shape;
  int last = -1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    bool continues = last >= 0;
    for (size_t i = 0; i < views.size() && continues; ++i) {
      continues = views[i].strides[axis] == int64_t{axes.sizes[last].value()} * strides[i].of[last];
    }
    if (!continues) {
      ++last;
      for (size_t i = 0; i < views.size(); ++i) strides[i].of[last] = static_cast<int>(views[i].strides[axis]);
    }
    axes.sizes[last] = Divisor(axes.sizes[last].value() * shape[axis]);
  }
  axes.rank = std::max(last + 1, 1);
}

bool needs_tiles(const View& from, const View& to) {
  const View sides[]{from, to};
  return tiled_axis(Merged(sides)) > 0;
}

void copy(Builder& builder, const View& from, const View& to) {
  const View sides[]{from, to};
  const Merged merged(sides);
  if (!is_read_as_float(builder.dtype(to))) {
    builder.add(Launch{IntegerKernel{.threads = static_cast<int>(to.shape.elements()),
                                     .operation = {Operation::Family::cast},
                                     .axes = merged.axes,
                                     .result = merged.strided(builder, 1),
                                     .operands = {merged.strided(builder, 0)}}});
  } else if (const int down = tiled_axis(merged); down > 0) {
    builder.add(Launch{in_tiles(builder, merged, down)});
  } else if (!try_fixed_copy(builder, from, to, merged.axes.sizes[0].value())) {
    EpilogueBuilder epilogue(builder, to, -1);
    epilogue.start_from(from);
    epilogue.launch();
  }
}

Operation operation_of(const Value& value) {
  using Family = Operation::Family;
  const auto of = [](Family family, auto kind) { return Operation{family, static_cast<std::uint8_t>(kind)}; };
  if (const auto* op = value.as<Unary>()) return of(Family::unary, op->kind);
  if (const auto* op = value.as<Binary>()) return of(Family::binary, op->kind);
  if (const auto* op = value.as<Compare>()) return of(Family::compare, op->kind);
  return of(value.as<Select>() ? Family::select : Family::cast, value.dtype());
}

Epilogue epilogue_of(Builder& builder) {
  EpilogueBuilder epilogue(builder, builder.result(), builder.group().head);
  epilogue.apply(builder.group().steps);
  return epilogue.finish();
}

Epilogue plain_store(Builder& builder, const View& to) { return EpilogueBuilder(builder, to, -1).finish(); }

void finish_from(Builder& builder, const View& staged, const View& bias, size_t done) {
  const Fusion::Group& group = builder.group();
  if (!bias && done == group.steps.size() && staged.coincides_with(builder.result())) return;
  const Graph::Id reached = done == 0 ? group.head : group.steps[done - 1];
  if (try_fixed_map(builder, staged, StepChain(builder, reached, done), bias)) return;
  EpilogueBuilder epilogue(builder, builder.result(), bias ? -1 : reached);
  epilogue.start_from(staged);
  if (bias) epilogue.add(bias, reached);
  epilogue.apply(std::span(group.steps).subspan(done));
  epilogue.launch();
}

void map_steps(Builder& builder) {
  const std::vector<Graph::Id>& steps = builder.group().steps;
  const Graph::Id start = *std::ranges::find_if_not(builder.graph().operands(steps[0]),
                                                    [&](Graph::Id id) { return builder.graph()[id].is_constant(); });
  const View source = builder.coalesced(start);
  if (try_fixed_map(builder, source, StepChain(builder, start))) return;
  EpilogueBuilder epilogue(builder, builder.result(), start);
  epilogue.start_from(source);
  epilogue.apply(steps);
  epilogue.launch();
}

}  // namespace tercel::cuda
