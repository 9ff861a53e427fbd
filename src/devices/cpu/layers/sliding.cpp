// Depthwise convolution and pooling.

#include "devices/cpu/layers/layers.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

class SlidingLayer : public Layer {
 public:
  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* /*scratch*/) const final {
    for_each_band(box, band_floats_, 4, [&](const Box& band) {
      slide({operands[0], input_, traits_.rows, traits_.columns, result, band}, epilogue_.finish(operands));
      epilogue_.apply(band, operands, result);
    });
  }

 protected:
  SlidingLayer(LayerSite& site, std::string_view name, const Window& rows, const Window& columns, bool multiplies)
      : kernels_(site.kernels()),
        input_(extent_of(site.value().operand(0).shape())),
        epilogue_(site.epilogue(site.value().shape(), multiplies ? InRegisters::sum_and_clamp : InRegisters::nothing)),
        band_floats_(kernels_.cache_floats / 8) {
    const double terms = static_cast<double>(extent_of(site.value().shape()).elements()) * rows.size * columns.size;
    traits_ = {.kernel = with_steps(fmt::format("{} {}", name, describe(rows, columns)), epilogue_),
               .grain = {1, 1, kernels_.lanes},
               .flops = multiplies ? 2 * terms : terms,
               .cost = 2 * terms / kernels_.lanes,
               .block_pixels = 4 * site.value().dim(2),
               .is_local = true,
               .rows = rows,
               .columns = columns};
  }

  virtual void slide(const Sliding& job, const Finish& finish) const = 0;

  const Kernels& kernels_;

 private:
  Extent input_;
  Epilogue epilogue_;
  int64_t band_floats_;
};

Tensor pack_depthwise(const Value& conv, int64_t lanes) {
  const Tensor weights = reference::evaluate(conv.operand(1));
  const Tensor bias = reference::evaluate(conv.operand(2));
  const int64_t channels = bias.elements();
  const int64_t taps = weights.elements() / channels;
  Tensor packed(DType::f32, {ceil_div(channels, lanes), 1 + taps, lanes});
  const std::span<float> to = packed.values<float>();
  const std::span<const float> from = weights.values<float>();
  const std::span<const float> offsets = bias.values<float>();
  std::ranges::fill(to, 0.0F);
  for (int64_t channel = 0; channel < channels; ++channel) {
    float* lane = &to[channel / lanes * (1 + taps) * lanes + channel % lanes];
    lane[0] = offsets[channel];
    for (int64_t tap = 0; tap < taps; ++tap) lane[(1 + tap) * lanes] = from[channel * taps + tap];
  }
  return packed;
}

class DepthwiseConv final : public SlidingLayer {
 public:
  DepthwiseConv(LayerSite& site, const Conv& op) : SlidingLayer(site, "depthwise", op.rows, op.columns, true) {
    const Value& conv = site.value();
    const auto key =
        Fingerprint::of(std::string_view("depthwise"), conv.operand(1).fingerprint(), conv.operand(2).fingerprint());
    weights_ = site.weights().get(key, [&] { return pack_depthwise(conv, kernels_.lanes); });
    traits_.weight_floats = weights_.elements();
  }

 private:
  void slide(const Sliding& job, const Finish& finish) const override {
    kernels_.depthwise(job, reinterpret_cast<const float*>(weights_.data()), finish);
  }

  Tensor weights_;
};

class Pooling final : public SlidingLayer {
 public:
  Pooling(LayerSite& site, const Pool& op)
      : SlidingLayer(site, op.kind == ReduceKind::max ? "max pool" : "sum pool", op.rows, op.columns, false),
        kind_(op.kind),
        has_bytes_(site.value().dtype() == DType::u8) {
    if (has_bytes_) traits_.cost /= sizeof(float);
  }

 private:
  void slide(const Sliding& job, const Finish& /*finish*/) const override {
    has_bytes_ ? kernels_.max_pool_bytes(job) : kernels_.pool(job, kind_);
  }

  ReduceKind kind_;
  bool has_bytes_;
};

}  // namespace

std::unique_ptr<Layer> make_depthwise_conv(LayerSite& site) {
  site.read(0, site.value().operand(0).shape(), LayerSite::Channels::adjacent);
  return std::make_unique<DepthwiseConv>(site, *site.value().as<Conv>());
}

std::unique_ptr<Layer> make_pool(LayerSite& site) {
  site.read(0, site.value().operand(0).shape(), LayerSite::Channels::adjacent);
  return std::make_unique<Pooling>(site, *site.value().as<Pool>());
}

}  // namespace tercel::cpu
