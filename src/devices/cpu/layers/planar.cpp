// Convolution and pooling with a pixel in each lane, for images whose channels would not fill a vector: first and last
// layers, narrow groups, and filters of one plane. The weights need no packing, so they may be computed too.

#include <cmath>

#include "devices/cpu/layers/layers.h"
#include "devices/cpu/layers/planes.h"

namespace tercel::cpu {
namespace {

/// A convolution or a pooling, in the terms that they share.
struct PlanarWork {
  PlanarWork(const Value& value, int64_t lanes) {
    const auto* conv = value.as<Conv>();
    rows = conv != nullptr ? conv->rows : value.as<Pool>()->rows;
    columns = conv != nullptr ? conv->columns : value.as<Pool>()->columns;
    groups = conv != nullptr ? conv->groups : value.dim(3);
    inputs = value.operand(0).dim(3) / groups;
    outputs = value.dim(3) / groups;
    joint_groups = std::min(ceil_div(lanes, std::min(inputs, outputs)), groups);
  }

  Planes planes(const Value& value, const Kernels& kernels) const {
    return {value,  rows, columns, joint_groups * inputs, std::max(kSumFloats / joint_outputs(), 4 * kWidestVector),
            kernels};
  }

  int64_t joint_outputs() const { return joint_groups * outputs; }
  int64_t taps() const { return rows.size * columns.size; }

  /// Sums wait in the first-level cache to be turned into pixels.
  static constexpr int64_t kSumFloats = 4096;

  Window rows;
  Window columns;
  int64_t groups;
  int64_t inputs;  ///< In each group.
  int64_t outputs;
  int64_t joint_groups;  ///< How many are taken together, so that their channels are turned in whole vectors.
};

class PlanarLayer final : public Layer {
 public:
  explicit PlanarLayer(LayerSite& site)
      : kernels_(site.kernels()),
        work_(site.value(), kernels_.lanes),
        planes_(work_.planes(site.value(), kernels_)),
        offsets_(planes_.offsets(work_.inputs)),
        epilogue_(site.epilogue(site.value().shape(), InRegisters::clamp)),
        joint_rows_(planes_.block().columns >= 4 * kernels_.lanes
                        ? 1
                        : std::max<int64_t>(PlanarWork::kSumFloats / work_.joint_outputs() / planes_.pitch(), 1)),
        sums_stride_(staggered(std::min(joint_rows_, planes_.block().rows) * planes_.pitch())) {
    const Value& value = site.value();
    if (const auto* pool = value.as<Pool>()) pooling_ = pool->kind;
    const std::string_view name = !pooling_ ? "conv" : pooling_ == ReduceKind::max ? "max pool" : "sum pool";
    const double terms = static_cast<double>(extent_of(value.shape()).elements()) * std::ssize(offsets_);
    traits_ = {.kernel = with_steps(fmt::format("planar {} {}", name, describe(work_.rows, work_.columns)), epilogue_),
               .grain = {1, 1, work_.joint_outputs()},
               .flops = pooling_ ? terms : 2 * terms,
               .cost = planar_cost(value, kernels_),
               .weight_floats = pooling_ ? 0 : value.operand(1).elements(),
               .block_pixels = planes_.block().pixels(),
               .scratch_floats = planes_.floats() + work_.joint_outputs() * sums_stride_,
               .is_local = std::ranges::all_of(value.operands().subspan(1), &Value::is_constant),
               .rows = work_.rows,
               .columns = work_.columns};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const int64_t down = ceil_div(box.rows.size(), planes_.block().rows);
    const int64_t across = ceil_div(box.columns.size(), planes_.block().columns);
    for (int64_t index = 0; index < down * across; ++index) {
      Box block{piece_of(box.rows, index / across, down),
                piece_of(box.columns, index % across, across, kernels_.lanes)};
      for (int64_t first = box.channels.begin; first < box.channels.end; first += work_.joint_outputs()) {
        block.channels = box.channels.from(first, work_.joint_outputs());
        compute_block(block, operands, result, scratch);
      }
    }
  }

 private:
  void compute_block(const Box& block, std::span<const Image> operands, const Image& result, float* planes) const {
    const Range groups{block.channels.begin / work_.outputs, block.channels.end / work_.outputs};
    planes_.fill({block.rows, block.columns, {groups.begin * work_.inputs, groups.end * work_.inputs}}, operands[0],
                 pooling_ == ReduceKind::max ? -Finish::kInfinity : 0, planes);

    const Finish finish = epilogue_.finish(operands);
    const Image sums{planes + planes_.floats(), 0, planes_.pitch(), 1, sums_stride_};
    for (int64_t y = block.rows.begin; y < block.rows.end; y += joint_rows_) {
      const Box part{block.rows.from(y, joint_rows_), block.columns, block.channels};
      // The margins between the rows are summed too, and then left behind.
      const int64_t pixels = (part.rows.size() - 1) * planes_.pitch() + part.columns.size();
      for (int64_t group = 0; group < groups.size(); ++group) {
        const int64_t offset =
            group * work_.inputs * planes_.channel_stride() + (y - block.rows.begin) * planes_.pitch();
        sum({planes + offset, offsets_, pixels, sums.at(0, 0, group * work_.outputs), sums_stride_, finish.low,
             finish.high},
            block.channels.begin + group * work_.outputs, operands);
      }
      kernels_.copy(sums, result.from(part), part.extent());
      epilogue_.apply(part, operands, result);
    }
  }

  void sum(PlaneWindows job, int64_t first_output, std::span<const Image> operands) const {
    if (pooling_) return kernels_.pool_planes(job, *pooling_);
    job.outputs = work_.outputs;
    job.weights = operands[1].at(0, first_output, 0);
    job.weights_stride = operands[1].pixel_stride;
    job.bias = operands[2].at(0, 0, first_output);
    kernels_.convolve_planes(job);
  }

  const Kernels& kernels_;
  PlanarWork work_;
  Planes planes_;
  std::vector<std::int32_t> offsets_;
  Epilogue epilogue_;
  int64_t joint_rows_;  ///< How many are summed at a time.
  int64_t sums_stride_;
  std::optional<ReduceKind> pooling_;
};

}  // namespace

bool suits_planes(const Value& value) {
  if (value.as<Conv>() && value.as<Conv>()->lacks_taps()) return false;
  const PlanarWork work(value, kWidestVector);
  // Larger windows than this, with their gaps, would have planes that outgrow the job.
  constexpr double kMostFloats = 1 << 20;
  const auto span = [](const Window& window) { return static_cast<double>(window.extent() + 2 * window.stride); };
  return span(work.rows) * span(work.columns) * work.joint_groups * work.inputs <= kMostFloats;
}

double planar_cost(const Value& value, const Kernels& kernels) {
  if (!suits_planes(value)) return std::numeric_limits<double>::infinity();
  const PlanarWork work(value, kernels.lanes);
  const Planes planes = work.planes(value, kernels);
  const Extent& block = planes.block();
  const double vectors =
      ceil_div(block.columns < 4 * kernels.lanes ? block.rows * planes.pitch() : block.pixels(), kernels.lanes);
  // In vector multiplications: an input's load, which few outputs cannot hide; and copying a vector in, and out.
  constexpr double kLoad = 2.2;
  constexpr double kCopyIn = 8;
  constexpr double kCopyOut = 16;
  const double products = vectors * work.inputs * work.taps() * std::hypot(work.outputs, kLoad);
  const double copies =
      kCopyIn * planes.floats() / work.joint_groups / kernels.lanes + kCopyOut * vectors * work.outputs;
  return (products + copies) * work.groups * extent_of(value.shape()).pixels() / block.pixels();
}

std::unique_ptr<Layer> make_planar(LayerSite& site) {
  const Value& value = site.value();
  site.read(0, value.operand(0).shape(), LayerSite::Channels::anywhere);
  if (value.as<Conv>()) {
    site.read(1, {value.dim(3), value.operand(1).elements() / value.dim(3)}, LayerSite::Channels::adjacent);
    site.read(2, {value.dim(3)}, LayerSite::Channels::adjacent);
  }
  return std::make_unique<PlanarLayer>(site);
}

}  // namespace tercel::cpu
