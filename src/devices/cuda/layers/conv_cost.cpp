// Times are in microseconds. The constants are fitted to 52 layers in each arithmetic on an H100. Our kernel's time is
// typically within 10% of its estimate, and a library's within 25%.

#include "devices/cuda/layers/conv_cost.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"

namespace tercel::cuda {
namespace {

constexpr double kFittedMultiprocessors = 132;

struct MathCosts {
  double sum;     ///< For each of a tile's, in a step.
  double factor;  ///< For each row that a warp loads from shared memory, in a step.
  double library_start;
  double library_product;  ///< On one multiprocessor.
};

/// In the order of `Math`. The first row is an estimate, from the rate of f32 without tensor cores.
constexpr MathCosts kMathCosts[]{
    {150e-6, 450e-6, 2.6, 6.4e-6}, {73e-6, 450e-6, 2.6, 6.4e-6}, {0, 670e-6, 3.1, 0.55e-6}, {0, 490e-6, 3.0, 0.27e-6}};

double results_of(const ConvWork& work) { return static_cast<double>(work.groups * work.pixels * work.outputs); }

double memory_time(double bytes, const Abilities& gpu) {
  return bytes / 2.8e6 * kFittedMultiprocessors / gpu.multiprocessors;
}

double traffic_time(const ConvWork& work, const Abilities& gpu) {
  return memory_time(
      (results_of(work) + static_cast<double>(work.input_elements)) * static_cast<double>(work.element_bytes()), gpu);
}

/// For how long a block keeps its multiprocessor busy.
double block_time(const ConvWork& work, const ConvTile& tile, int64_t steps) {
  const MathCosts& costs = kMathCosts[static_cast<int>(work.math)];
  const double sums = tile.pixels * tile.channels;
  const int warps_down = kBlockWarps / tile.warps_deep / tile.warps_across;
  const double factors = tile.pixels * tile.warps_across + tile.channels * warps_down;
  const double gathering = work.has_packs ? 0 : 14e-3 * tile.pixels / static_cast<double>(work.element_bytes());
  const double filled = static_cast<double>(round_up(work.depth * work.element_bytes(), kSlabBytes)) /
                        static_cast<double>(work.steps() * ConvTile::kStepBytes);
  const double step =
      filled * (costs.sum * sums + costs.factor * factors + gathering) + 1.55e-3 * (tile.pixels + tile.channels);
  return static_cast<double>(steps) * step + 0.2 + sums * (55e-6 + 75e-6 * tile.warps_deep);
}

double kernel_time(const ConvWork& work, const Abilities& gpu, const ConvTile& tile, int64_t steps) {
  const int64_t parts = ceil_div(work.steps(), steps);
  const int64_t blocks =
      work.groups * ceil_div(work.pixels, tile.pixels) * ceil_div(work.outputs, tile.channels) * parts;
  const int64_t each = ceil_div(blocks, gpu.multiprocessors);
  const double busy = block_time(work, tile, steps);
  // Blocks that run together fill each other's waits.
  const auto wave = [&](int64_t together) {
    return together == 0 ? 0 : std::max(static_cast<double>(together) * busy, busy + 0.14 * static_cast<double>(steps));
  };
  const int resident = std::min(tile.resident_blocks, gpu.shared_bytes / tile.shared_bytes(static_cast<int>(steps)));
  const int64_t full_waves = each / resident;
  const double waves = static_cast<double>(full_waves) * wave(resident) + wave(each % resident);
  const double adding_parts =
      parts > 1 ? 1.25 + memory_time(3 * static_cast<double>(parts) * results_of(work), gpu) : 0;
  return 1.8 + std::max(waves, 1.4 * traffic_time(work, gpu)) + adding_parts;
}

}  // namespace

Tiling best_tiling(const ConvWork& work, const Abilities& gpu) {
  Tiling best{.microseconds = INFINITY};
  for (int index = 0; index < std::ssize(ConvKernel::kTiles); ++index) {
    const ConvTile& tile = ConvKernel::kTiles[index];
    for (const int64_t parts : {1, 2, 3, 4, 6, 8, 12, 16}) {
      // The parts' sums are kept in memory, which bounds them.
      if (parts > 1 && static_cast<double>(parts) * results_of(work) > 1 << 24) continue;
      const int64_t steps = ceil_div(work.steps(), parts);
      if (tile.shared_bytes(static_cast<int>(steps)) > gpu.shared_bytes) continue;
      const double time = kernel_time(work, gpu, tile, steps);
      if (time < best.microseconds) best = {index, steps, time};
    }
  }
  return best;
}

double library_microseconds(const ConvWork& work, const Abilities& gpu, bool needs_pass) {
  const MathCosts& costs = kMathCosts[static_cast<int>(work.math)];
  const auto depth = static_cast<double>(work.depth);
  const double products = costs.library_product * results_of(work) * depth / gpu.multiprocessors;
  const double pass = 1.8 + memory_time(2 * results_of(work) * static_cast<double>(work.element_bytes()), gpu);
  return costs.library_start + 0.04 * std::sqrt(depth) + products + traffic_time(work, gpu) + (needs_pass ? pass : 0);
}

}  // namespace tercel::cuda
