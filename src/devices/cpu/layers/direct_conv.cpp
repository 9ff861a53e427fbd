// Convolution as a plain product of the pixels' windows and the weights.

#include "devices/cpu/layers/layers.h"
#include "devices/cpu/layers/packed_weights.h"
#include "devices/cpu/layers/patches.h"

namespace tercel::cpu {
namespace {

class DirectConv final : public Layer {
 public:
  explicit DirectConv(LayerSite& site)
      : kernels_(site.kernels()),
        grouping_(site.value(), kernels_),
        weights_(site, grouping_, nullptr),
        epilogue_(site.epilogue(site.value().shape(), true)),
        exceeds_cache_(weights_.size() / grouping_.count > kernels_.cache_floats / 4),
        patches_(site, grouping_.inputs, part_pixels(*site.value().as<Conv>())) {
    const Conv& op = *site.value().as<Conv>();
    plan_passes(op.rows.size * op.columns.size * grouping_.inputs);
    traits_ = conv_traits(site, "conv " + describe(op.rows, op.columns), epilogue_);
    traits_.cost = static_cast<double>(extent_of(site.value().shape()).pixels()) * weights_.size() / kernels_.lanes;
    traits_.weight_floats = weights_.size();
    traits_.block_pixels = patches_.part_pixels();
    traits_.scratch_floats = patches_.scratch_floats();
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const Finish finish = epilogue_.finish(operands);
    bool is_first_block = true;
    patches_.for_each_block(box, operands, result, [&](const Box& block) {
      for (auto rest = starting_in(weights_.panels(), box.channels); !rest.empty();) {
        const auto panels = PackedWeights::first_group(rest);
        rest = rest.subspan(panels.size());
        const Image input = operands[0].from(0, 0, panels[0].first_input);
        bool is_cold = is_first_block;
        patches_.for_each_part(block, input, result, finish, scratch, [&](Box part, const LeftRows& left) {
          for (const PackedWeights::Panel& panel : panels) {
            part.channels = panel.outputs;
            multiply(part, left, panel, finish, result, is_cold || exceeds_cache_);
            epilogue_.apply(part, operands, result);
          }
          is_cold = false;
        });
      }
      is_first_block = false;
    });
  }

 private:
  /// Some rows of the panels, and the segments that they multiply.
  struct Pass {
    Range rows;
    std::vector<Segment> segments;
  };

  /// Weights that stay in the second-level cache leave the first to the pixels. Others must serve all that fit there.
  int64_t part_pixels(const Conv& op) const {
    const int64_t per_pixel =
        grouping_.inputs * std::min(op.rows.size * op.columns.size, op.rows.stride * op.columns.stride);
    return exceeds_cache_ ? kernels_.cache_floats / 3 / per_pixel : 4096 / (per_pixel + weights_.widest());
  }

  /// The part of a panel that one pass reads stays in the cache, and the next part can be fetched meanwhile.
  void plan_passes(int64_t depth) {
    const int64_t count = ceil_div(depth, ceil_div(kernels_.cache_floats / 8, weights_.widest()));
    for (int64_t index = 0; index < count; ++index) {
      const Range rows = piece_of({0, depth}, index, count);
      passes_.push_back({rows, patches_.segments(rows)});
    }
  }

  void multiply(const Box& part, const LeftRows& left, const PackedWeights::Panel& panel, const Finish& finish,
                const Image& result, bool fetches_ahead) const {
    for (size_t index = 0; index < passes_.size(); ++index) {
      const Pass& pass = passes_[index];
      Product job = product_into(result, part, weights_.bias(part.channels.begin), finish, index, passes_.size());
      job.left = left;
      job.segments = pass.segments;
      job.panel = weights_.of(panel) + pass.rows.begin * panel.width;
      const int64_t size = pass.rows.size() * panel.width;
      if (fetches_ahead) job.upcoming = weights_.ahead(job.panel + size, size);
      kernels_.plain.multiply(job);
    }
  }

  const Kernels& kernels_;
  Grouping grouping_;
  PackedWeights weights_;
  Epilogue epilogue_;
  bool exceeds_cache_;
  Patches patches_;
  std::vector<Pass> passes_;
};

}  // namespace

std::unique_ptr<Layer> make_direct_conv(LayerSite& site) {
  Patches::read(site);
  return std::make_unique<DirectConv>(site);
}

}  // namespace tercel::cpu
