// Convolution as a plain product of the pixels' windows and the weights.

#include <optional>

#include "devices/cpu/layers/direct_sums.h"
#include "devices/cpu/layers/layers.h"
#include "devices/cpu/layers/zero_skipper.h"

namespace tercel::cpu {
namespace {

class DirectConv final : public Layer {
 public:
  DirectConv(LayerSite& site, bool skips)
      : grouping_(site.value(), site.kernels()),
        weights_(site, grouping_,
                 {.skips = skips, .run = Patches::adjacent_columns(*site.value().as<Conv>(), grouping_.inputs)}),
        epilogue_(site.epilogue(Stack(site.value()).result_shape, InRegisters::sum_and_clamp)),
        exceeds_cache_(weights_.size() / grouping_.count > site.kernels().cache_floats / 4),
        sums_(
            site, grouping_.inputs, weights_.widest(),
            exceeds_cache_ || (skips && grouping_.outputs >= site.kernels().skipping.least_panels * weights_.widest()),
            weights_.is_folded()) {
    const Conv& op = *site.value().as<Conv>();
    if (grouping_.merged > 1 || op.lacks_taps()) without_gaps_.emplace(site, weights_, epilogue_);
    if (skips) skipper_.emplace(site.kernels(), weights_, sums_.patches(), sums_.rows_of_passes());
    const Stack stack(site.value());
    traits_ = conv_traits(site, stack, (skips ? "sparse conv " : "conv ") + describe(op.rows, op.columns), epilogue_);
    traits_.cost = static_cast<double>(stack.extent().pixels()) * weights_.size() / site.kernels().lanes;
    traits_.weight_floats = weights_.size();
    traits_.block_pixels = sums_.patches().part_pixels();
    traits_.scratch_floats =
        std::max(sums_.patches().scratch_floats(), without_gaps_ ? without_gaps_->scratch_floats() : 0);
    if (skipper_) {
      traits_.grain.channels = site.kernels().skipping.least_panels * weights_.widest();
      traits_.scratch_floats += skipper_->scratch_floats();
    }
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const auto supply = [&](Product& job, const DirectSums::Panel& panel, Range rows, bool is_cold) {
      job.panel = weights_.of(panel) + rows.begin * panel.width;
      const int64_t size = rows.size() * panel.width;
      if (is_cold || exceeds_cache_) job.upcoming = weights_.ahead(job.panel + size, size);
    };
    const auto skip = [&](const Box& part, const LeftRows& left, ZeroSkipper::Panels panels) {
      return skipper_ ? skipper_->multiply(part, left, panels, result, epilogue_.finish(operands),
                                           scratch + sums_.patches().scratch_floats())
                      : Range();
    };
    sums_.compute(box, operands, result, scratch, epilogue_, weights_.panels(), weights_.bias(0), supply, skip);
  }

  void compute_directly(const Box& box, std::span<const Image> operands, const Image& result,
                        float* scratch) const override {
    without_gaps_ ? without_gaps_->compute(box, operands, result, scratch) : compute(box, operands, result, scratch);
  }

 private:
  Grouping grouping_;
  PackedWeights weights_;
  Epilogue epilogue_;
  bool exceeds_cache_;
  DirectSums sums_;
  std::optional<ZeroSkipper> skipper_;
  std::optional<RecoveredSums> without_gaps_;  ///< Zeros that only fill gaps in the weights would let a NaN through.
};

}  // namespace

std::unique_ptr<Layer> make_direct_conv(LayerSite& site) {
  Patches::read(site);
  return std::make_unique<DirectConv>(site, skipping_share(site.value(), site.kernels()) < 1);
}

}  // namespace tercel::cpu
