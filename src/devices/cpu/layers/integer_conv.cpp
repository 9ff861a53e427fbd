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
        epilogue_(site.epilogue(site.value().shape(), false)),
        exceeds_cache_(weights_.size() / grouping_.count > site.kernels().cache_floats / 4),
        tile_width_(std::min(round_up(grouping_.outputs, site.kernels().lanes), kTileWidth)),
        patches_(site, grouping_.inputs, (exceeds_cache_ ? 2 : 1) * kTileSums / tile_width_, elements_of(dots)),
        tile_floats_(patches_.most_part_pixels() * tile_width_) {
    const Conv& op = *site.value().as<Conv>();
    for (int64_t column = 0; column < op.rows.size * op.columns.size * grouping_.inputs; column += run_)
      segments_.push_back({patches_.offset_of(column), run_});
    const Extent result = extent_of(site.value().shape());
    traits_ = conv_traits(site, "conv " + describe(op.rows, op.columns), epilogue_);
    traits_.arithmetic = arithmetic_of(dots);
    traits_.cost = result.pixels() * (weights_.size() * dots.cost + 4.0 * result.channels) / site.kernels().lanes;
    traits_.weight_floats = weights_.size();
    traits_.block_pixels = patches_.part_pixels();
    traits_.scratch_floats = tile_floats_ + patches_.scratch_floats();
    traits_.spent_operands = {2, Epilogue::kMaxOperands};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const int zero = static_cast<int>(*operands[1].at(0, 0, 0));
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
            part.channels = fill_tile(job, panels, scratch, is_cold || exceeds_cache_);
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
  /// A cache line of codes, and as many pixels as fill a third of the smallest first-level cache.
  static constexpr int64_t kTileWidth = 64;
  static constexpr int64_t kTileSums = 3072;

  /// Takes as many `panels` as fit, and returns their outputs.
  Range fill_tile(IntegerProduct& job, std::span<const IntegerWeights::Panel>& panels, float* tile,
                  bool fetches) const {
    size_t count = 0;
    for (job.sums_stride = 0; count < panels.size() && job.sums_stride + panels[count].width <= tile_width_; ++count)
      job.sums_stride += panels[count].width;
    const Range outputs{panels[0].outputs.begin, panels[count - 1].outputs.end};
    // Each pixel's sums then overwrite the padding of the one before, and narrow pixels share vectors from here on.
    if (count == 1 && outputs.size() <= kTileWidth / 2) job.sums_stride = outputs.size();
    for (const IntegerWeights::Panel& panel : panels.first(count)) {
      job.panel = weights_.of(panel);
      job.width = panel.width;
      job.start = weights_.column_sums(panel);
      job.sums = reinterpret_cast<std::int32_t*>(tile) + (panel.outputs.begin - outputs.begin);
      job.upcoming = fetches ? weights_.after(panel) : std::span<const std::int32_t>();
      dots_.multiply(job);
    }
    panels = panels.subspan(count);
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
  const DotKernels& dots = dots_for(site.value(), site.kernels());
  Patches::read(site, elements_of(dots));
  site.read(2, {site.value().dim(0), 1, 1, 1}, LayerSite::Channels::adjacent);
  return std::make_unique<IntegerConv>(site, dots);
}

}  // namespace tercel::cpu
