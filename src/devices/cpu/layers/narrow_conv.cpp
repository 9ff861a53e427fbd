// Convolution of floats by products of 16-bit integers, which a processor does twice as many of at a time.
//
// Each pixel's window is scaled to a Euclidean length of about 2^15 and rounded, as each output's weights have been to
// 2^16. So no sum can overflow, whatever the input is, and nothing needs calibrating. A window of n numbers keeps about
// 15 - log2(n) / 2 bits of each, where f16 keeps 11.

#include "devices/cpu/layers/direct_sums.h"
#include "devices/cpu/layers/layers.h"
#include "devices/cpu/layers/narrow_weights.h"

namespace tercel::cpu {
namespace {

class NarrowConv final : public Layer {
 public:
  NarrowConv(LayerSite& site, int64_t run)
      : kernels_(site.kernels()),
        run_(run),
        weights_(site, nullptr, run),
        epilogue_(site.epilogue(Stack(site.value()).result_shape, InRegisters::sum_and_clamp)),
        direct_(site, weights_, epilogue_),
        row_words_(staggered(weights_.words() + kernels_.lanes)),
        exceeds_cache_(weights_.size() > kernels_.cache_floats / 4),
        patches_(site, site.value().operand(0).dim(3),
                 exceeds_cache_ ? kPixelsForFetching : kPartWords / (row_words_ + weights_.widest())),
        most_pixels_(round_up(patches_.most_part_pixels(), 16)) {
    const Conv& op = *site.value().as<Conv>();
    const int64_t depth = op.rows.size * op.columns.size * site.value().operand(0).dim(3);
    for (int64_t column = 0; column < depth; column += run) offsets_.push_back(patches_.offset_of(column));
    const Stack stack(site.value());
    traits_ = conv_traits(site, stack, "conv " + describe(op.rows, op.columns), epilogue_);
    traits_.arithmetic = "i16";
    traits_.cost = static_cast<double>(stack.extent().pixels()) * weights_.size() / kernels_.lanes;
    traits_.weight_floats = weights_.size();
    traits_.block_pixels = patches_.part_pixels();
    traits_.scratch_floats = std::max(most_pixels_ * (row_words_ + weights_.widest() + 1) + patches_.scratch_floats(),
                                      direct_.scratch_floats());
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const Finish finish = epilogue_.finish(operands);
    const std::span panels = starting_in(weights_.panels(), box.channels);
    if (panels.empty()) return;
    float* sums = scratch + most_pixels_ * row_words_;
    Narrowing rows{.offsets = offsets_,
                   .run = run_,
                   .factors = weights_.factors(0),
                   .rows = reinterpret_cast<std::int16_t*>(scratch),
                   .row_stride = 2 * row_words_,
                   .sizes = sums + most_pixels_ * weights_.widest()};
    bool is_cold = true;
    const auto multiply = [&](Box part, const LeftRows& left) {
      rows.left = left;
      rows.pixels = part.rows.size() * part.columns.size();
      kernels_.narrow.narrow_rows(rows);
      for (const PackedWeights::Panel& panel : panels) {
        part.channels = panel.outputs;
        const Product ending = product_into(result, part, weights_.bias(part.channels.begin), finish, 0, 1);
        weights_.multiply(rows, 0, panel, sums, ending, is_cold || exceeds_cache_);
        epilogue_.apply(part, operands, result);
      }
      is_cold = false;
    };
    patches_.for_each_block(box, operands, result, [&](const Box& block) {
      patches_.for_each_part(block, {operands[0]}, has_even_steps(block, result, finish), rows.sizes + most_pixels_,
                             multiply);
    });
  }

  void compute_directly(const Box& box, std::span<const Image> operands, const Image& result,
                        float* scratch) const override {
    direct_.compute(box, operands, result, scratch);
  }

 private:
  /// A part's rows and sums fill a third of the smallest first-level cache, unless more are needed to hide fetching.
  static constexpr int64_t kPartWords = 3072;
  static constexpr int64_t kPixelsForFetching = 96;

  const Kernels& kernels_;
  int64_t run_;
  NarrowWeights weights_;
  Epilogue epilogue_;
  RecoveredSums direct_;
  int64_t row_words_;
  bool exceeds_cache_;
  Patches patches_;
  int64_t most_pixels_;
  std::vector<int64_t> offsets_;
};

int64_t run_of(const Value& conv) { return Patches::adjacent_columns(*conv.as<Conv>(), conv.operand(0).dim(3)); }

}  // namespace

double narrow_product_cost(int64_t runs, int64_t run, int64_t outputs, double rows, const Kernels& kernels) {
  // Longer rows would keep fewer than eight bits of each number.
  constexpr int64_t kMaxDepth = 16384;
  if (runs * run > kMaxDepth) return std::numeric_limits<double>::infinity();
  // For each row: two vectors of it, its length, and a vector of the result.
  constexpr double kPair = 10;
  constexpr double kRow = 10;
  constexpr double kResult = 4;
  const double vectors = ceil_div(outputs, kernels.lanes);
  const double words = static_cast<double>(runs) * ceil_div(run, 2);
  return product_cost(words * vectors, rows * kernels.integers.halves.cost) +
         rows * (kPair * runs * ceil_div(run, 2 * kernels.lanes) + kRow + kResult * vectors);
}

double narrow_conv_cost(const Value& conv, const Kernels& kernels) {
  const Extent result = Stack(conv).extent();
  const int64_t runs = conv.operand(1).elements() / result.channels / run_of(conv);
  // Unlike in a plain product, no multiplications go on while a vector of the result is stored.
  constexpr double kStore = 6;
  return narrow_product_cost(runs, run_of(conv), result.channels, result.pixels(), kernels) +
         kStore * result.pixels() * ceil_div(result.channels, kernels.lanes);
}

std::unique_ptr<Layer> make_narrow_conv(LayerSite& site) {
  Patches::read(site);
  return std::make_unique<NarrowConv>(site, run_of(site.value()));
}

}  // namespace tercel::cpu
