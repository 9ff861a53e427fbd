// 3x3 convolution by Winograd's method: a batch of tiles is transformed, multiplied place by place, and transformed
// back while it is in the cache. Larger tiles need fewer products, but have more weights and waste more at the borders.

#include <cmath>

#include "devices/cpu/layers/direct_sums.h"
#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

/// For one group of one image, in vector multiplications. A tile of 0 stands for the direct method.
double estimated_cost(int64_t tile, const Extent& result, const Grouping& grouping, const Kernels& kernels) {
  const double lanes = kernels.lanes;
  const double places = tile > 0 ? (tile + 2) * (tile + 2) : 9;
  const double tiles = tile > 0 ? ceil_div(result.rows, tile) * ceil_div(result.columns, tile) : result.pixels();
  const double weight_vectors = places * grouping.inputs * kernels.padded(grouping.outputs) / lanes;
  // A vector of weights arrives from memory in the time of about this many products, which go on meanwhile.
  constexpr double kFetch = 10;
  const double products = weight_vectors * std::hypot(tiles, kFetch);
  if (tile == 0) return products;
  // Each place of a tile is loaded and stored twice on the way in, and once more by the product on the way out.
  constexpr double kTransformIn = 6;
  constexpr double kTransformOut = 6;
  const double per_place = kTransformIn * ceil_div(grouping.inputs, kernels.lanes) +
                           kTransformOut * ceil_div(grouping.outputs, kernels.lanes);
  return products + tiles * places * per_place;
}

class WinogradConv final : public Layer {
 public:
  WinogradConv(LayerSite& site, const WinogradKernels& winograd)
      : kernels_(site.kernels()),
        winograd_(winograd),
        op_(*site.value().as<Conv>()),
        input_(extent_of(site.value().operand(0).shape())),
        grouping_(site.value(), kernels_),
        weights_(site, grouping_, &winograd),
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
    traits_.cost = estimated_cost(tile, result, grouping_, kernels_) * grouping_.count;
    traits_.weight_floats = weights_.size();
    traits_.block_pixels = batch_ * tile * tile;
    traits_.scratch_floats =
        std::max(places_ * (place_stride(input_stride_) + place_stride(weights_.widest())), direct_.scratch_floats());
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
    WinogradTiles out{result, box, {}, across, {}, scratch + places_ * in.place_stride};

    for (int64_t batch = 0; batch < batches; ++batch) {
      in.tiles = out.tiles = piece_of(tiles, batch, batches);
      in.box.channels = {};
      for (const PackedWeights::Panel& panel : starting_in(weights_.panels(), box.channels)) {
        if (const Range inputs{panel.first_input, panel.first_input + grouping_.inputs}; inputs != in.box.channels) {
          in.box.channels = inputs;
          winograd_.transform_input(in);
        }
        out.box.channels = panel.outputs;
        out.tile_stride = panel.width;
        out.place_stride = place_stride(panel.width);
        multiply(in, panel, out);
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

  void multiply(const WinogradTiles& in, const PackedWeights::Panel& panel, const WinogradTiles& out) const {
    const Segment all{0, grouping_.inputs};
    const int64_t size = grouping_.inputs * panel.width;
    Product job{.left = {.stride = in.tile_stride},
                .segments = {&all, 1},
                .pixels = in.tiles.size(),
                .width = panel.width,
                .result_stride = out.tile_stride};
    for (int64_t place = 0; place < places_; ++place) {
      job.left.first = in.matrices + place * in.place_stride;
      job.panel = weights_.of(panel) + place * size;
      job.result = out.matrices + place * out.place_stride;
      job.upcoming = weights_.ahead(job.panel + size, size);
      kernels_.plain.multiply(job);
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
  PackedWeights weights_;
  Epilogue epilogue_;
  RecoveredSums direct_;
  int64_t places_;
  int64_t input_stride_;
  int64_t batch_;  ///< The most tiles at a time.
};

}  // namespace

const WinogradKernels* best_winograd(const Value& conv, const Kernels& kernels) {
  const auto suits = [](const Window& window) {
    return window.size == 3 && window.stride == 1 && window.dilation == 1;
  };
  if (!suits(conv.as<Conv>()->rows) || !suits(conv.as<Conv>()->columns)) return nullptr;

  const Grouping grouping(conv, kernels);
  const Extent result = extent_of(conv.shape());
  const WinogradKernels* best = nullptr;
  double lowest = estimated_cost(0, result, grouping, kernels);
  for (const WinogradKernels& candidate : kernels.winograd) {
    if (const double cost = estimated_cost(candidate.tile, result, grouping, kernels); cost < lowest) {
      best = &candidate;
      lowest = cost;
    }
  }
  return best;
}

std::unique_ptr<Layer> make_winograd_conv(LayerSite& site) {
  site.read(0, site.value().operand(0).shape(), LayerSite::Channels::adjacent);
  return std::make_unique<WinogradConv>(site, *best_winograd(site.value(), site.kernels()));
}

}  // namespace tercel::cpu
