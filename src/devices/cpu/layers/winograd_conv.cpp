// 3x3 convolution by Winograd's method: a batch of tiles is transformed, multiplied place by place, and transformed
// back while it is in the cache. Larger tiles need fewer products, but have more weights and waste more at the borders.

#include "devices/cpu/layers/direct_sums.h"
#include "devices/cpu/layers/layers.h"
#include "devices/cpu/layers/narrow_weights.h"

namespace tercel::cpu {
namespace {

double estimated_cost(int64_t tile, bool is_narrow, const Extent& result, const Grouping& grouping,
                      const Kernels& kernels) {
  const double tiles = ceil_div(result.rows, tile) * ceil_div(result.columns, tile);
  const double weight_vectors = static_cast<double>(grouping.inputs) * kernels.padded(grouping.outputs) / kernels.lanes;
  const double products = is_narrow ? narrow_product_cost(1, grouping.inputs, grouping.outputs, tiles, kernels)
                                    : product_cost(weight_vectors, tiles);
  // Each place of a tile is loaded and stored twice on the way in, and once more by the product on the way out.
  constexpr double kTransformIn = 6;
  constexpr double kTransformOut = 6;
  const double transforms = kTransformIn * ceil_div(grouping.inputs, kernels.lanes) +
                            kTransformOut * ceil_div(grouping.outputs, kernels.lanes);
  return (tile + 2) * (tile + 2) * (products + tiles * transforms);
}

/// `Weights` are packed as f32, or narrow.
template <class Weights>
class WinogradConv final : public Layer {
 public:
  static constexpr bool kIsNarrow = std::is_same_v<Weights, NarrowWeights>;

  WinogradConv(LayerSite& site, const WinogradKernels& winograd, double cost)
      : kernels_(site.kernels()),
        winograd_(winograd),
        op_(*site.value().as<Conv>()),
        input_(extent_of(site.value().operand(0).shape())),
        grouping_(site.value(), kernels_),
        weights_(weights_for(site)),
        epilogue_(site.epilogue(site.value().shape(), true)),
        direct_(site, weights_, epilogue_),
        places_((winograd.tile + 2) * (winograd.tile + 2)),
        input_stride_(round_up(grouping_.inputs, kernels_.lanes)) {
    const Extent result = extent_of(site.value().shape());
    const int64_t cache = kernels_.cache_floats;
    const int64_t tile = winograd.tile;
    // Weights that do not stay in the cache beside a batch have to serve enough tiles to hide their fetching.
    const int64_t fewest = weights_.size() > cache / 2 ? 24 : 12;
    batch_ = std::clamp<int64_t>(cache / 3 / (places_ * (input_stride_ + weights_.widest())) / 6 * 6, fewest, 48);
    const int64_t tiles = ceil_div(result.rows, tile) * ceil_div(result.columns, tile);
    batch_ = std::min(batch_ + batch_ / 3, tiles);

    traits_ = conv_traits(site, fmt::format("winograd {0}x{0}", tile), epilogue_);
    traits_.grain = {tile, tile, kernels_.lanes};
    traits_.arithmetic = kIsNarrow ? "i16" : "";
    traits_.cost = cost * grouping_.count;
    traits_.weight_floats = weights_.size();
    traits_.block_pixels = batch_ * tile * tile;
    traits_.scratch_floats =
        std::max(places_ * (place_stride(input_stride_) + place_stride(weights_.widest()) + sizes_stride()),
                 direct_.scratch_floats());
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const int64_t across = ceil_div(box.columns.size(), winograd_.tile);
    const Range tiles{0, across * ceil_div(box.rows.size(), winograd_.tile)};
    const int64_t batches = ceil_div(tiles.size(), batch_);
    const Finish finish = epilogue_.finish(operands);
    WinogradTiles in{operands[0],
                     {reach_of(op_.rows, box.rows), reach_of(op_.columns, box.columns)},
                     input_,
                     across,
                     {},
                     scratch,
                     place_stride(input_stride_),
                     input_stride_};
    float* sizes = scratch + places_ * in.place_stride;
    WinogradTiles out{result, box, {}, across, {}, sizes + places_ * sizes_stride()};

    for (int64_t batch = 0; batch < batches; ++batch) {
      in.tiles = out.tiles = piece_of(tiles, batch, batches);
      in.box.channels = {};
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
        out.place_stride = place_stride(panel.width);
        multiply(in, panel, out, sizes);
        winograd_.transform_output(out, weights_.bias(panel.outputs.begin), finish);
        apply_epilogue(out, operands);
      }
    }
  }

  void compute_directly(const Box& box, std::span<const Image> operands, const Image& result,
                        float* scratch) const override {
    direct_.compute(box, operands, result, scratch);
  }

 private:
  /// An odd number of cache lines, so that a tile's places do not all fall into one set of the cache.
  int64_t place_stride(int64_t tile_stride) const { return (ceil_div(batch_ * tile_stride, 16) | 1) * 16; }

  int64_t sizes_stride() const { return kIsNarrow ? round_up(batch_, 16) : 0; }

  Weights weights_for(const LayerSite& site) const {
    if constexpr (kIsNarrow) {
      return {site, &winograd_, grouping_.inputs};
    } else {
      return {site, grouping_, &winograd_};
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
        kernels_.plain.multiply(job);
      }
    }
  }

  void apply_epilogue(const WinogradTiles& out, std::span<const Image> operands) const {
    if (epilogue_.is_idle()) return;
    const int64_t tile = winograd_.tile;
    for (int64_t first = out.tiles.begin; first < out.tiles.end;) {
      const int64_t column = first % out.tiles_across;
      const int64_t count = std::min(out.tiles_across - column, out.tiles.end - first);
      const Range rows = out.box.rows.from(out.box.rows.begin + first / out.tiles_across * tile, tile);
      epilogue_.apply(
          {rows, out.box.columns.from(out.box.columns.begin + column * tile, count * tile), out.box.channels}, operands,
          out.image);
      first += count;
    }
  }

  const Kernels& kernels_;
  const WinogradKernels& winograd_;
  Conv op_;
  Extent input_;
  Grouping grouping_;
  Weights weights_;
  Epilogue epilogue_;
  RecoveredSums direct_;
  int64_t places_;
  int64_t input_stride_;
  int64_t batch_;  ///< The most tiles at a time.
};

}  // namespace

bool suits_winograd(const Conv& op) {
  const auto suits = [](const Window& window) {
    return window.size == 3 && window.stride == 1 && window.dilation == 1;
  };
  return suits(op.rows) && suits(op.columns);
}

WinogradChoice best_winograd(const Value& conv, const Kernels& kernels, bool may_narrow) {
  // A larger tile magnifies rounding errors more than 16 bits can bear.
  constexpr int kLargestNarrowTile = 4;
  if (!suits_winograd(*conv.as<Conv>())) return {};
  const Grouping grouping(conv, kernels);
  WinogradChoice best;
  for (const WinogradKernels& candidate : kernels.winograd) {
    for (const bool is_narrow : {false, true}) {
      if (is_narrow && (!may_narrow || conv.as<Conv>()->groups > 1 || candidate.tile > kLargestNarrowTile)) continue;
      const double cost = estimated_cost(candidate.tile, is_narrow, extent_of(conv.shape()), grouping, kernels);
      if (cost < best.cost) best = {&candidate, is_narrow, cost};
    }
  }
  return best;
}

std::unique_ptr<Layer> make_winograd_conv(LayerSite& site) {
  site.read(0, site.value().operand(0).shape(), LayerSite::Channels::adjacent);
  const auto [kernels, is_narrow, cost] = best_winograd(site.value(), site.kernels(), may_narrow(site));
  if (is_narrow) return std::make_unique<WinogradConv<NarrowWeights>>(site, *kernels, cost);
  return std::make_unique<WinogradConv<PackedWeights>>(site, *kernels, cost);
}

}  // namespace tercel::cpu
