// Convolution of codes, as exact products of the pixels' windows and the weights. The sums of some pixels by some
// channels go to a tile that stays in the first-level cache, and the element-wise steps take them from there.

#include "devices/cpu/layers/integer_weights.h"
#include "devices/cpu/layers/layers.h"
#include "devices/cpu/layers/patches.h"

namespace tercel::cpu {
namespace {

Patches::Elements elements_of(const DotKernels& dots) {
  return dots.depth == 4 ? Patches::Elements::bytes : Patches::Elements::halves;
}

class IntegerConv final : public Layer {
 public:
  IntegerConv(LayerSite& site, const DotKernels& dots)
      : dots_(dots),
        grouping_(site.value(), site.kernels()),
        run_(Patches::adjacent_columns(*site.value().as<Conv>(), grouping_.inputs)),
        weights_(site, grouping_, dots, run_),
        epilogue_(site.epilogue(Stack(site.value()).result_shape)),
        exceeds_cache_(weights_.size() / grouping_.count > site.kernels().cache_floats / 4),
        tile_width_(std::min(round_up(grouping_.outputs, site.kernels().lanes), kTileWidth)),
        patches_(site, grouping_.inputs, (exceeds_cache_ ? 2 : 1) * kTileSums / tile_width_, elements_of(dots)),
        tile_floats_(patches_.most_part_pixels() * tile_width_) {
    const Conv& op = *site.value().as<Conv>();
    for (int64_t column = 0; column < op.rows.size * op.columns.size * grouping_.inputs; column += run_)
      segments_.push_back({patches_.offset_of(column), run_});
    const Stack stack(site.value());
    const Extent result = stack.extent();
    traits_ = conv_traits(site, stack, "conv " + describe(op.rows, op.columns), epilogue_);
    traits_.arithmetic = arithmetic_of(dots);
    traits_.cost = result.pixels() * (weights_.size() * dots.cost + 4.0 * result.channels) / site.kernels().lanes;
    traits_.weight_floats = weights_.size();
    traits_.block_pixels = patches_.part_pixels();
    traits_.scratch_floats = tile_floats_ + patches_.scratch_floats();
    traits_.spent_operands = {2, Epilogue::kMaxOperands};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const int zero = zero_point_in(operands[1]);
    IntegerProduct job{.segments = segments_, .start_factor = dots_.left_offset - zero};
    bool is_first_block = true;
    patches_.for_each_block(box, operands, result, [&](const Box& block) {
      for (auto rest = starting_in(weights_.panels(), box.channels); !rest.empty();) {
        const auto group = PackedWeights::first_group(rest);
        rest = rest.subspan(group.size());
        const Patches::Source input{operands[0].from(0, 0, group[0].first_input), zero};
        bool is_cold = is_first_block;
        patches_.for_each_part(block, input, true, scratch + tile_floats_, [&](Box part, const LeftRows& left) {
          job.left = left;
          job.pixels = part.rows.size() * part.columns.size();
          for (auto panels = group; !panels.empty();) {
            part.channels = fill_tile(job, take_tile(panels, tile_width_), scratch, is_cold || exceeds_cache_);
            const Image tile = Image::dense(scratch, part.columns.size(), job.sums_stride);
            epilogue_.apply(part, operands, tile.moved_to(part), result);
          }
          is_cold = false;
        });
      }
      is_first_block = false;
    });
  }

 private:
  /// They fill a third of the smallest first-level cache.
  static constexpr int64_t kTileSums = 3072;

  /// Returns the outputs of `panels`.
  Range fill_tile(IntegerProduct& job, std::span<const IntegerWeights::Panel> panels, float* tile, bool fetches) const {
    const Range outputs = outputs_of(panels);
    // Narrow pixels share vectors from here on: each one's sums overwrite the padding of the one before.
    job.sums_stride = panels.size() == 1 && outputs.size() <= kTileWidth / 2 ? outputs.size() : width_of(panels);
    for (const IntegerWeights::Panel& panel : panels) {
      job.panel = weights_.of(panel);
      job.width = panel.width;
      job.start = weights_.column_sums(panel);
      job.sums = reinterpret_cast<std::int32_t*>(tile) + (panel.outputs.begin - outputs.begin);
      job.upcoming = fetches ? weights_.after(panel) : std::span<const std::int32_t>();
      dots_.multiply(job);
    }
    return outputs;
  }

  const DotKernels& dots_;
  Grouping grouping_;
  int64_t run_;
  IntegerWeights weights_;
  Epilogue epilogue_;
  bool exceeds_cache_;
  int64_t tile_width_;
  Patches patches_;
  int64_t tile_floats_;
  std::vector<Segment> segments_;
};

}  // namespace

std::unique_ptr<Layer> make_integer_conv(LayerSite& site) {
  const Value& conv = site.value();
  const DotKernels& dots = dense_dots_for(conv, site.kernels());
  const int64_t run = Patches::adjacent_columns(*conv.as<Conv>(), conv.operand(1).dim(1));
  const double words = static_cast<double>(conv.operand(1).elements()) / conv.dim(3) / run * ceil_div(run, dots.depth);
  const double cost = integer_product_cost(words * ceil_div(conv.dim(3), site.kernels().lanes),
                                           extent_of(conv.shape()).pixels(), dots, site.kernels().lanes);
  if (std::unique_ptr<Layer> quicker = make_integer_winograd_conv(site, cost)) return quicker;
  Patches::read(site, elements_of(dots));
  read_zero_point(site);
  return std::make_unique<IntegerConv>(site, dots);
}

}  // namespace tercel::cpu
