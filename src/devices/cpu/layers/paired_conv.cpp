// Convolution by paired products, for processors that can add and multiply at the same time.
//
// Winograd (1968) gets two terms of an inner product from one multiplication:
//
//     x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1
//
// The sums of x0 x1 and of w0 w1 serve a whole row and a whole column of the result, so they cost next to nothing. A
// pair takes two additions and one FMA, and a third, plain term takes another FMA. So the adders and the multipliers
// are equally busy, and three terms take the time of two.
//
// Adding x to w loses the smaller of the two, so both are first scaled to about 1: the weights by column and by row,
// once, and the input by pixel, as it is read. The rounding error is then about twice that of a plain sum.

#include "devices/cpu/layers/direct_sums.h"
#include "devices/cpu/layers/layers.h"
#include "devices/cpu/layers/paired_weights.h"
#include "devices/cpu/layers/patches.h"

namespace tercel::cpu {
namespace {

int64_t adjacent_columns(const Value& conv) {
  return Patches::adjacent_columns(*conv.as<Conv>(), conv.operand(0).dim(3));
}

class PairedConv final : public Layer {
 public:
  PairedConv(LayerSite& site, std::span<const PairedWeights::Pass> passes)
      : kernels_(site.kernels()),
        weights_(site, passes),
        epilogue_(site.epilogue(Stack(site.value()).result_shape, InRegisters::sum_and_clamp)),
        direct_(site, weights_, epilogue_),
        row_stride_(PairedKernels::row_stride(kernels_.lanes)),
        exceeds_cache_(weights_.size() > kernels_.cache_floats / 4),
        patches_(site, site.value().operand(0).dim(3), kernels_.cache_floats / (exceeds_cache_ ? 3 : 8) / row_stride_),
        most_pixels_(round_up(patches_.most_part_pixels(), 16)) {
    for (const PairedWeights::Pass& chunks : passes) {
      Pass& pass = passes_.emplace_back();
      for (const Range& chunk : chunks) {
        pass.steps.push_back({std::ssize(pass.chunks) * 3 * kernels_.lanes, steps_for(chunk.size())});
        pass.chunks.push_back({patches_.offset_of(chunk.begin), chunk.size()});
      }
    }
    const Conv& op = *site.value().as<Conv>();
    traits_ = conv_traits(site, Stack(site.value()), "paired conv " + describe(op.rows, op.columns), epilogue_);
    traits_.cost = static_cast<double>(Stack(site.value()).extent().pixels()) * weights_.size() / kernels_.lanes;
    traits_.weight_floats = weights_.size();
    traits_.block_pixels = patches_.part_pixels();
    traits_.scratch_floats =
        std::max(most_pixels_ * (row_stride_ + 2) + patches_.scratch_floats(), direct_.scratch_floats());
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const Finish finish = epilogue_.finish(operands);
    const std::span panels = starting_in(weights_.panels(), box.channels);
    if (panels.empty()) return;
    Balancing balancing{.rows = scratch, .sizes = scratch + most_pixels_ * row_stride_};
    balancing.offsets = balancing.sizes + most_pixels_;
    float* patch = balancing.offsets + most_pixels_;
    bool is_cold = true;

    const auto multiply = [&](Box part, const LeftRows& left) {
      balancing.left = left;
      balancing.pixels = part.rows.size() * part.columns.size();
      for (size_t pass = 0; pass < passes_.size(); ++pass) {
        balancing.chunks = passes_[pass].chunks;
        balancing.factors = weights_.factors(pass);
        kernels_.paired.balance_left(balancing);
        for (const PackedWeights::Panel& panel : panels) {
          part.channels = panel.outputs;
          Product job = product_into(result, part, weights_.bias(part.channels.begin), finish, pass, passes_.size());
          job.left = {balancing.rows, row_stride_};
          job.segments = passes_[pass].steps;
          job.panel = weights_.of(pass, panel).data();
          job.row_sizes = balancing.sizes;
          job.row_offsets = balancing.offsets;
          job.column_sizes = weights_.column_size(part.channels.begin);
          job.upcoming = is_cold || exceeds_cache_ ? weights_after(pass, panel, panels)
                                                   : patches_.following(left, balancing.pixels,
                                                                        pass * panels.size() + (&panel - panels.data()),
                                                                        passes_.size() * panels.size());
          kernels_.paired.multiply(job);
          if (pass + 1 == passes_.size()) epilogue_.apply(part, operands, result);
        }
      }
      is_cold = false;
    };
    patches_.for_each_block(box, operands, result, [&](const Box& block) {
      patches_.for_each_part(block, {operands[0]}, has_even_steps(block, result, finish), patch, multiply);
    });
  }

  void compute_directly(const Box& box, std::span<const Image> operands, const Image& result,
                        float* scratch) const override {
    direct_.compute(box, operands, result, scratch);
  }

 private:
  /// Some columns of the left matrix: where they are in the input, and where once they are balanced.
  struct Pass {
    std::vector<Segment> chunks;
    std::vector<Segment> steps;
  };

  std::span<const float> weights_after(size_t pass, const PackedWeights::Panel& panel,
                                       std::span<const PackedWeights::Panel> panels) const {
    if (&panel != &panels.back()) return weights_.of(pass, *(&panel + 1));
    return weights_.of((pass + 1) % passes_.size(), panels.front());
  }

  const Kernels& kernels_;
  PairedWeights weights_;
  Epilogue epilogue_;
  RecoveredSums direct_;
  int64_t row_stride_;
  bool exceeds_cache_;
  Patches patches_;
  int64_t most_pixels_;
  std::vector<Pass> passes_;
};

}  // namespace

bool gains_by_pairs(const Value& conv, const Kernels& kernels) {
  const Extent result = Stack(conv).extent();
  // With fewer pixels, the time goes on fetching the weights.
  constexpr int64_t kFewestPixels = 16;
  if (conv.as<Conv>()->groups > 1 || result.pixels() < kFewestPixels) return false;

  const int64_t depth = conv.operand(1).elements() / result.channels;
  const int64_t run = adjacent_columns(conv);
  const int64_t runs = depth / run;
  const double chunks = static_cast<double>(runs) * ceil_div(run, 3 * kernels.lanes);
  const double terms = static_cast<double>(runs) * 3 * steps_for(run);
  const double vectors = static_cast<double>(kernels.padded(result.channels)) / kernels.lanes;
  // For a pixel, in vector multiplications: balancing a chunk, finding the row's size, and scaling a result.
  constexpr double kChunk = 30;
  constexpr double kRow = 20;
  constexpr double kResult = 4;
  const double cost = (terms * kernels.paired.cost + kResult) * vectors + chunks * kChunk + kRow;
  return cost < depth * vectors;
}

std::unique_ptr<Layer> make_paired_conv(LayerSite& site) {
  const Value& conv = site.value();
  const int64_t depth = conv.operand(1).elements() / conv.dim(3);
  Patches::read(site);
  return std::make_unique<PairedConv>(site,
                                      PairedWeights::passes_of(depth, adjacent_columns(conv), site.kernels().lanes));
}

}  // namespace tercel::cpu
