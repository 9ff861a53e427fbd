#pragma once

// Kernels that read where a table of indices says.

#include "devices/cuda/kernels/integers.h"

namespace tercel::cuda {

/// An axis that the model's data indexes.
struct IndexedAxis {
  /// A negative index counts from the end. One out of range fails the run, which reads place 0 in the meantime.
  TERCEL_KERNEL_CODE int resolve(std::int64_t index) const {
    if (index >= -length && index < length) return static_cast<int>(index < 0 ? index + length : index);
    *fault.as<std::int32_t>() = 1;
    return 0;
  }

  int length = 0;
  Address fault;
};

/// Gather and GatherElements, which differ in their strides alone.
struct GatherKernel {
  TERCEL_KERNEL_CODE void operator()(int thread) const {
    const PerAxis place = axes.place_of(thread);
    const int chosen = axis.resolve(indices.first.as<std::int64_t>()[axes.offset_of(place, indices.strides)]);
    store_bits(result, thread, load_bits(x.first, axes.offset_of(place, x.strides) + chosen * pitch));
  }

  void addresses(const auto& visit) { visit(x.first), visit(indices.first), visit(result), visit(axis.fault); }

  int threads = 0;
  Axes axes;
  Strided x;  ///< At place 0 of the indexed axis.
  int pitch = 0;
  IndexedAxis axis;
  Strided indices;
  Address result;
};

TERCEL_KERNEL_CODE Quad add_scaled(const Quad& total, float weight, const Quad& x) {
  return quad_of([&](int lane) { return total.of[lane] + weight * x.of[lane]; });
}

struct BlendKernel {
  TERCEL_KERNEL_CODE void operator()(int thread) const {
    const auto [start, count] = row.take(thread);
    Quad total = repeated(0);
    for (int tap = 0; tap < taps; ++tap) {
      const float weight = load(weights, tap * points + thread);
      if (weight == 0) continue;
      const int chosen = rows.resolve(indices.as<std::int64_t>()[tap * points + thread]);
      total = add_scaled(total, weight, load(x, chosen * row.length + start, 1, count));
    }
    epilogue.finish(thread * row.length + start, count, total);
  }

  void addresses(const auto& visit) {
    visit(x), visit(indices), visit(weights), visit(rows.fault), epilogue.addresses(visit);
  }

  int threads = 0;
  int taps = 0;
  int points = 0;
  Row row;
  IndexedAxis rows;
  Address x;
  Address indices;
  Address weights;
  Epilogue epilogue;
};

/// Resamples the middle axes of a dense [outer, rows, columns, inner] tensor in one pass.
struct ResampleKernel {
  struct Table {
    TERCEL_KERNEL_CODE int index(int place, int tap) const {
      return indices.base == nullptr ? place : indices.as<std::int32_t>()[place * taps + tap];
    }
    TERCEL_KERNEL_CODE float weight(int place, int tap) const {
      return taps == 1 ? 1 : load(weights, place * taps + tap);
    }

    Address indices;  ///< None for an axis that stays as it is.
    Address weights;
    int taps = 1;
    int length = 1;  ///< Before.
    Divisor size;    ///< After.
  };

  TERCEL_KERNEL_CODE void operator()(int thread) const {
    const auto [start, count] = inner.take(thread);
    const int index = thread * inner.length + start;
    const int column = across.size.take(thread);
    const int row = down.size.take(thread);
    // Only a negative zero leaves every number that it is added to as it is.
    Quad total = repeated(-0.0F);
    for (int i = 0; i < down.taps; ++i) {
      const int line = (thread * down.length + down.index(row, i)) * across.length;
      for (int j = 0; j < across.taps; ++j) {
        const Quad tap = load(x, (line + across.index(column, j)) * inner.length + start, 1, count);
        total = add_scaled(total, down.weight(row, i) * across.weight(column, j), tap);
      }
    }
    epilogue.finish(index, count, total);
  }

  void addresses(const auto& visit) {
    visit(x), epilogue.addresses(visit);
    for (Table* table : {&down, &across}) visit(table->indices), visit(table->weights);
  }

  int threads = 0;
  Address x;
  Table down;
  Table across;
  Row inner;
  Epilogue epilogue;
};

}  // namespace tercel::cuda
