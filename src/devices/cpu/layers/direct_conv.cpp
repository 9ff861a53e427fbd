// Convolution as a plain product of the pixels' windows and the weights.

#include <optional>

#include "devices/cpu/layers/direct_sums.h"
#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

class DirectConv final : public Layer {
 public:
  explicit DirectConv(LayerSite& site)
      : grouping_(site.value(), site.kernels()),
        weights_(site, grouping_, nullptr),
        epilogue_(site.epilogue(site.value().shape(), true)),
        exceeds_cache_(weights_.size() / grouping_.count > site.kernels().cache_floats / 4),
        sums_(site, grouping_.inputs, weights_.widest(), exceeds_cache_) {
    const Conv& op = *site.value().as<Conv>();
    if (grouping_.merged > 1 || op.lacks_taps()) without_gaps_.emplace(site, weights_, epilogue_);
    traits_ = conv_traits(site, "conv " + describe(op.rows, op.columns), epilogue_);
    traits_.cost =
        static_cast<double>(extent_of(site.value().shape()).pixels()) * weights_.size() / site.kernels().lanes;
    traits_.weight_floats = weights_.size();
    traits_.block_pixels = sums_.patches().part_pixels();
    traits_.scratch_floats =
        std::max(sums_.patches().scratch_floats(), without_gaps_ ? without_gaps_->scratch_floats() : 0);
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const auto supply = [&](Product& job, const DirectSums::Panel& panel, Range rows, bool is_cold) {
      job.panel = weights_.of(panel) + rows.begin * panel.width;
      const int64_t size = rows.size() * panel.width;
      if (is_cold || exceeds_cache_) job.upcoming = weights_.ahead(job.panel + size, size);
    };
    sums_.compute(box, operands, result, scratch, epilogue_, weights_.panels(), weights_.bias(0), supply);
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
  std::optional<RecoveredSums> without_gaps_;  ///< Zeros that only fill gaps in the weights would let a NaN through.
};

}  // namespace

std::unique_ptr<Layer> make_direct_conv(LayerSite& site) {
  Patches::read(site);
  return std::make_unique<DirectConv>(site);
}

}  // namespace tercel::cpu
