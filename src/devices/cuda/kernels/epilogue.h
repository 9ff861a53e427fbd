#pragma once

#include "devices/cuda/kernels/functions.h"

namespace tercel::cuda {

/// What an element-wise step does.
struct Operation {
  enum class Family : std::uint8_t { unary, binary, compare, select, cast };

  template <class Kind>
  TERCEL_KERNEL_CODE Kind as() const {
    return static_cast<Kind>(kind);
  }

  Family family{};
  std::uint8_t kind = 0;  ///< A `UnaryKind`, `BinaryKind` or `CompareKind`, or the `DType` to cast to.
};

/// The end of most kernels: a fused group's element-wise steps, and the store of its result.
///
/// The steps are interpreted. All threads take the same branches, and each step serves four elements, so that costs
/// arithmetic alone, while the kernels that end in it are bound by memory. A new group needs no compiler.
struct Epilogue {
  /// Those of a group, and a convolution's bias.
  static constexpr int kMaxSteps = 13;
  static constexpr int kMaxInputs = 2 * kMaxSteps + 1;

  struct Source {
    enum class Kind : std::uint8_t { previous, number, input, kept };
    Kind kind{};
    std::uint8_t index = 0;  ///< Of the input, or of the step that kept it.
    float number = 0;
  };

  struct Step {
    Operation operation;
    bool keeps_previous = false;  ///< For later steps.
    Source sources[3];
  };

  /// Takes `count` neighbours along the last axis through the steps. `index` is the first one's, in row-major order.
  TERCEL_KERNEL_CODE void finish(int index, int count, Quad x) const { finish(axes.place_of(index), count, x); }

  TERCEL_KERNEL_CODE void finish(const PerAxis& place, int count, Quad x) const {
    // This lies in local memory, which only a group with branches touches.
    Quad kept[kMaxSteps];
    const auto fetch = [&](const Source& source) {
      if (source.kind == Source::Kind::previous) return x;
      if (source.kind == Source::Kind::number) return repeated(source.number);
      return source.kind == Source::Kind::kept ? kept[source.index] : read(source.index, place, count);
    };
    TERCEL_DO_NOT_UNROLL
    for (int i = 0; i < step_count; ++i) {
      const Step& step = steps[i];
      if (step.keeps_previous) kept[i] = x;
      const Operation& operation = step.operation;
      const Quad a = fetch(step.sources[0]);
      const Quad b = fetch(step.sources[1]);
      if (operation.family == Operation::Family::binary) {
        x = apply(operation.as<BinaryKind>(), a, b);
      } else if (operation.family == Operation::Family::unary) {
        x = apply(operation.as<UnaryKind>(), a);
      } else if (operation.family == Operation::Family::compare) {
        x = quad_of([&](int lane) { return holds(operation.as<CompareKind>(), a.of[lane], b.of[lane]) ? 1.0F : 0; });
      } else if (operation.family == Operation::Family::select) {
        const Quad c = fetch(step.sources[2]);
        x = quad_of([&](int lane) { return a.of[lane] != 0 ? b.of[lane] : c.of[lane]; });
      } else {
        x = quad_of([&](int lane) { return cast_to(operation.as<DType>(), a.of[lane]); });
      }
    }
    store(result.first, axes.offset_of(place, result.strides), result.strides.of[0], count, x);
  }

  TERCEL_KERNEL_CODE Quad read(int input, const PerAxis& place, int count) const {
    const Strided& from = inputs[input];
    return load(from.first, axes.offset_of(place, from.strides), from.strides.of[0], count);
  }

  TERCEL_KERNEL_CODE static float cast_to(DType dtype, float x) {
    if (dtype == DType::boolean) return x != 0 ? 1 : 0;
    return dtype == DType::f16 ? widened(halved(x)) : x;
  }

  /// How many elements `finish` can take at a time from runs of this length, which may span several axes.
  int width_for(std::int64_t length) const {
    const int row = axes.sizes[0].value();
    return row % length == 0 || (row % kQuad == 0 && length % kQuad == 0) ? kQuad : 1;
  }

  void addresses(const auto& visit) {
    visit(result.first);
    for (int i = 0; i < input_count; ++i) visit(inputs[i].first);
  }

  Axes axes;
  Strided result;
  int step_count = 0;
  int input_count = 0;
  Step steps[kMaxSteps];
  Strided inputs[kMaxInputs];
};

/// An epilogue by itself, which starts from its first input. Without steps it is a strided copy.
struct MapKernel {
  TERCEL_KERNEL_CODE void operator()(int thread) const {
    const auto [start, count] = row.take(thread);
    const PerAxis place = epilogue.axes.place_of(thread * row.length + start);
    epilogue.finish(place, count, epilogue.read(0, place, count));
  }

  void addresses(const auto& visit) { epilogue.addresses(visit); }

  int threads = 0;
  Row row;
  Epilogue epilogue;
};

}  // namespace tercel::cuda
