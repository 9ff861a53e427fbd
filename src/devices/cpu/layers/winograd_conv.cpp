// Convolution by Winograd's method: a batch of tiles is transformed, multiplied place by place, and transformed
// back while it is in the cache. Larger tiles need fewer products, but have more weights and waste more at the borders.

#include "devices/cpu/layers/direct_sums.h"
#include "devices/cpu/layers/layers.h"
#include "devices/cpu/layers/narrow_weights.h"
#include "devices/cpu/layers/tile_batches.h"

namespace tercel::cpu {
namespace {

double estimated_cost(const WinogradKernels& winograd, bool is_narrow, const Stack& stack, const Grouping& grouping,
                      const Kernels& kernels) {
  const int64_t tile = winograd.tile;
  const double tiles = stack.images * ceil_div(stack.result.rows, tile) * ceil_div(stack.result.columns, tile);
  const double weight_vectors = static_cast<double>(grouping.inputs) * kernels.padded(grouping.outputs) / kernels.lanes;
  const double products = is_narrow ? narrow_product_cost(1, grouping.inputs, grouping.outputs, tiles, kernels)
                                    : product_cost(weight_vectors, tiles);
  // Each place of a tile is loaded and stored twice on the way in, and once more by the product on the way out.
  constexpr double kTransformIn = 6;
  constexpr double kTransformOut = 6;
  const double transforms = kTransformIn * ceil_div(grouping.inputs, kernels.lanes) +
                            kTransformOut * ceil_div(grouping.outputs, kernels.lanes);
  return winograd.places() * (products + tiles * transforms);
}

/// By the size of a tile of results, and of the window unless that is the usual one.
std::string name_of(const WinogradKernels& winograd) {
  return fmt::format("winograd {0}x{0}", winograd.tile) +
         (winograd.taps != 3 ? fmt::format(" of {0}x{0}", winograd.taps) : "");
}

/// `Weights` are packed as f32, or narrow.
template <class Weights>
class WinogradConv final : public Layer {
 public:
  static constexpr bool kIsNarrow = std::is_same_v<Weights, NarrowWeights>;

  WinogradConv(LayerSite& site, const WinogradKernels& winograd, double cost)
      : kernels_(site.kernels()),
        winograd_(winograd),
        grouping_(site.value(), kernels_),
        weights_(weights_for(site)),
        epilogue_(site.epilogue(Stack(site.value()).result_shape, InRegisters::sum_and_clamp)),
        direct_(site, weights_, epilogue_),
        input_stride_(round_up(grouping_.inputs, kernels_.lanes)),
        batches_(site, Stack(site.value()), winograd.tile, input_stride_, weights_.widest(), weights_.size()),
        places_(batches_.places()) {
    const int64_t tile = winograd.tile;
    traits_ = conv_traits(site, Stack(site.value()), name_of(winograd), epilogue_);
    if (traits_.is_local) traits_.grain = {tile, tile, kernels_.lanes};
    traits_.arithmetic = kIsNarrow ? "i16" : "";
    traits_.cost = cost * grouping_.count;
    traits_.weight_floats = weights_.size();
    traits_.block_pixels = batches_.most_tiles() * tile * tile;
    traits_.scratch_floats = std::max(
        places_ * (batches_.place_stride(input_stride_) + batches_.place_stride(weights_.widest()) + sizes_stride()),
        direct_.scratch_floats());
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const Finish finish = epilogue_.finish(operands);
    batches_.for_each(box, operands[0], scratch, [&](WinogradTiles in) {
      float* sizes = scratch + places_ * in.place_stride;
      WinogradTiles out = batches_.results_of(in, box, result, sizes + places_ * sizes_stride());
      for (const PackedWeights::Panel& panel : starting_in(weights_.panels(), box.channels)) {
        if (const Range inputs{panel.first_input, panel.first_input + grouping_.inputs}; inputs != in.box.channels) {
          in.box.channels = inputs;
          winograd_.transform_input(in);
          if constexpr (kIsNarrow) {
            for (int64_t place = 0; place < places_; ++place) kernels_.narrow.narrow_rows(narrowing(in, place, sizes));
          }
        }
        out.box.channels = panel.outputs;
        out.tile_stride = panel.width;
        out.place_stride = batches_.place_stride(panel.width);
        multiply(in, panel, out, sizes);
        winograd_.transform_output(out, weights_.bias(panel.outputs.begin), finish);
        if (epilogue_.is_idle()) continue;
        batches_.for_each_row(out.box, out,
                              [&](const Box& part, int64_t /*first*/) { epilogue_.apply(part, operands, result); });
      }
    });
  }

  void compute_directly(const Box& box, std::span<const Image> operands, const Image& result,
                        float* scratch) const override {
    direct_.compute(box, operands, result, scratch);
  }

 private:
  int64_t sizes_stride() const { return kIsNarrow ? round_up(batches_.most_tiles(), 16) : 0; }

  Weights weights_for(const LayerSite& site) const {
    if constexpr (kIsNarrow) {
      return {site, &winograd_, grouping_.inputs};
    } else {
      return {site, grouping_, {.winograd = &winograd_, .run = grouping_.inputs}};
    }
  }

  /// The integers take the place of the floats.
  Narrowing narrowing(const WinogradTiles& in, int64_t place, float* sizes) const {
    static constexpr int64_t kOffsets[] = {0};
    float* matrix = in.matrices + place * in.place_stride;
    return {{matrix, in.tile_stride}, kOffsets,
            grouping_.inputs,         in.tiles.size(),
            weights_.factors(place),  reinterpret_cast<std::int16_t*>(matrix),
            2 * in.tile_stride,       sizes + place * sizes_stride()};
  }

  void multiply(const WinogradTiles& in, const PackedWeights::Panel& panel, const WinogradTiles& out,
                float* sizes) const {
    const Segment all{0, grouping_.inputs};
    Product job{.left = {.stride = in.tile_stride},
                .segments = {&all, 1},
                .pixels = in.tiles.size(),
                .width = panel.width,
                .result_stride = out.tile_stride};
    for (int64_t place = 0; place < places_; ++place) {
      job.result = out.matrices + place * out.place_stride;
      if constexpr (kIsNarrow) {
        weights_.multiply(narrowing(in, place, sizes), place, panel, job.result, job, true);
      } else {
        const int64_t size = grouping_.inputs * panel.width;
        job.left.first = in.matrices + place * in.place_stride;
        job.panel = weights_.of(panel) + place * size;
        job.upcoming = weights_.ahead(job.panel + size, size);
        weights_.is_folded() ? kernels_.folded.multiply(job) : kernels_.plain.multiply(job);
      }
    }
  }

  const Kernels& kernels_;
  const WinogradKernels& winograd_;
  Grouping grouping_;
  Weights weights_;
  Epilogue epilogue_;
  RecoveredSums direct_;
  int64_t input_stride_;
  TileBatches batches_;
  int64_t places_;
};

}  // namespace

bool suits_winograd(const Conv& op, int64_t taps) {
  const auto suits = [&](const Window& window) {
    return window.size == taps && window.stride == 1 && window.dilation == 1;
  };
  return suits(op.rows) && suits(op.columns);
}

WinogradChoice best_winograd(const Value& conv, const Kernels& kernels, bool is_first) {
  const bool may_narrow = kernels.narrow.are_allowed && !is_first && conv.as<Conv>()->rows.size == 3;
  // Larger tiles magnify rounding errors more than 16 bits can bear, and longer rows have more of those.
  const int largest_narrow_tile = conv.operand(0).dim(3) <= 256 ? 4 : 2;
  const Grouping grouping(conv, kernels);
  WinogradChoice best;
  for (const WinogradKernels& candidate : kernels.winograd) {
    if (!suits_winograd(*conv.as<Conv>(), candidate.taps)) continue;
    for (const bool is_narrow : {false, true}) {
      if (is_narrow && (!may_narrow || conv.as<Conv>()->groups > 1 || candidate.tile > largest_narrow_tile)) continue;
      const double cost = estimated_cost(candidate, is_narrow, Stack(conv), grouping, kernels);
      if (cost < best.cost) best = {&candidate, is_narrow, cost};
    }
  }
  return best;
}

std::unique_ptr<Layer> make_winograd_conv(LayerSite& site) {
  site.read(0, Stack(site.value()).input_shape, LayerSite::Channels::adjacent);
  const auto [kernels, is_narrow, cost] = best_winograd(site.value(), site.kernels(), site.is_first_product());
  if (is_narrow) return std::make_unique<WinogradConv<NarrowWeights>>(site, *kernels, cost);
  return std::make_unique<WinogradConv<PackedWeights>>(site, *kernels, cost);
}

}  // namespace tercel::cpu
