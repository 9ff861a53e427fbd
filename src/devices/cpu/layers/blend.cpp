// Sampling at computed places, as GridSample, RoiAlign and deformable convolution do. Each point is a pixel.

#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

class BlendLayer final : public Layer {
 public:
  explicit BlendLayer(LayerSite& site)
      : kernels_(site.kernels()),
        epilogue_(site.epilogue(site.value().shape())),
        rows_(site.value().operand(0).dim(0)),
        taps_(site.value().operand(1).dim(0)) {
    const Extent result = extent_of(site.value().shape());
    constexpr double kCostOfTap = 6;
    traits_ = {.kernel = with_steps("blend", epilogue_),
               .grain = {1, kernels_.lanes, result.channels},
               .flops = 2.0 * result.elements() * taps_,
               .cost = (kCostOfTap + 2 * ceil_div(result.channels, kernels_.lanes)) * result.columns * taps_};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result,
               float* /*scratch*/) const override {
    constexpr int64_t kBlockFloats = 4096;
    const int64_t step = round_up(ceil_div(kBlockFloats, box.channels.size()), kernels_.lanes);
    for (int64_t first = box.columns.begin; first < box.columns.end; first += step) {
      const Box part{box.rows, box.columns.from(first, step), box.channels};
      kernels_.blend({operands[0].at(0, 0, 0), operands[0].pixel_stride, rows_, operands[1].at(0, 0, first),
                      operands[1].pixel_stride, operands[2].at(0, 0, first), operands[2].pixel_stride, taps_,
                      result.at(part), result.pixel_stride, part.columns.size(), part.channels.size()});
      epilogue_.apply(part, operands, result);
    }
  }

 private:
  const Kernels& kernels_;
  Epilogue epilogue_;
  int64_t rows_;
  int64_t taps_;
};

}  // namespace

std::unique_ptr<Layer> make_blend(LayerSite& site) {
  for (const int operand : {0, 1, 2})
    site.read(operand, site.value().operand(operand).shape(), LayerSite::Channels::adjacent);
  return std::make_unique<BlendLayer>(site);
}

}  // namespace tercel::cpu
