// 3x3 convolution of codes by Winograd's method, exactly.
//
// The transformed codes fit 16 bits, and so do the transformed weights once their fractions are cleared. The sums come
// out 4 or 576 times too large, and modulo 2^32. A multiplication undoes the odd part of that factor, but the even part
// loses the top bits, so the input channels are taken in chunks whose sums are sure to fit what is left.

#include <cmath>

#include "devices/cpu/layers/integer_weights.h"
#include "devices/cpu/layers/layers.h"
#include "devices/cpu/layers/packer.h"
#include "devices/cpu/layers/tile_batches.h"
#include "graph/build.h"

namespace tercel::cpu {
namespace {

int64_t chunks_for(const Value& conv, const IntegerWinogradKernels& winograd) {
  const int64_t largest_term = 128 * (has_symmetric_weights(conv) ? 128 : 255);
  const int64_t most_words = ((int64_t{1} << (winograd.bits - 1)) - 1) / (2 * 9 * largest_term);
  return ceil_div(ceil_div(conv.operand(0).dim(3), 2), most_words);
}

/// Each panel has the sums of its columns, and then for each place a row for each word.
struct TransformedWords {
  void pack(const PackedWeights::Panel& panel, std::int32_t* packed) const {
    const int64_t side = winograd.tile + 2;
    const int64_t size = inputs * panel.width;
    const auto floats = std::make_unique_for_overwrite<float[]>(side * side * size);
    packer.pack(panel, floats.get());
    for (int64_t place = 0; place < side * side; ++place) {
      const std::vector factors(inputs, winograd.weight_factors[place / side] * winograd.weight_factors[place % side]);
      kernels.narrow.narrow_columns(&floats[place * size], inputs, inputs, panel.width, factors.data(),
                                    packed + (1 + place * ceil_div(inputs, 2)) * panel.width, nullptr);
    }
    // At the point 1, a filter is the sum of its taps.
    const int64_t words = ceil_div(inputs, 2);
    sum_columns(kernels.integers.halves, packed + (1 + (side + 1) * words) * panel.width, words, panel.width, packed);
  }

  const Kernels& kernels;
  const IntegerWinogradKernels& winograd;
  Packer packer;
  int64_t inputs;
};

class IntegerWinogradConv final : public Layer {
 public:
  IntegerWinogradConv(LayerSite& site, const IntegerWinogradKernels& winograd, double cost)
      : dots_(site.kernels().integers.halves),
        winograd_(winograd),
        inputs_(site.value().operand(0).dim(3)),
        words_(ceil_div(inputs_, 2)),
        input_stride_(round_up(words_, site.kernels().lanes)),
        chunks_(chunks_for(site.value(), winograd)),
        rows_(1 + (winograd.tile + 2) * (winograd.tile + 2) * words_),
        width_(std::min(round_up(site.value().dim(3), site.kernels().lanes), kTileWidth)),
        epilogue_(site.epilogue(site.value().shape())),
        batches_(site, Stack::none(site.value()), winograd.tile, input_stride_, width_, rows_ * site.value().dim(3)) {
    pack(site);
    const int64_t tile = winograd.tile;
    traits_ = conv_traits(site, Stack::none(site.value()), fmt::format("winograd {0}x{0}", tile), epilogue_);
    traits_.arithmetic = arithmetic_of(dots_);
    traits_.grain = {tile, tile, site.kernels().lanes};
    traits_.cost = cost;
    traits_.weight_floats = packed_.elements();
    traits_.block_pixels = batches_.most_tiles() * tile * tile;
    traits_.scratch_floats =
        batches_.places() * (batches_.place_stride(input_stride_) + batches_.place_stride(width_)) +
        traits_.block_pixels * width_;
    traits_.spent_operands = {2, Epilogue::kMaxOperands};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const int zero = zero_point_in(operands[1]);
    const int64_t tile = winograd_.tile;
    batches_.for_each(box, operands[0], scratch, [&](WinogradTiles in) {
      in.box.channels = {0, inputs_};
      winograd_.transform_input(in, zero);
      WinogradTiles out{.box = box, .tiles = in.tiles, .matrices = scratch + batches_.places() * in.place_stride};
      float* sums = out.matrices + batches_.places() * batches_.place_stride(width_);
      for (auto rest = starting_in(panels_, box.channels); !rest.empty();) {
        const std::span panels = take_tile(rest, width_);
        out.box.channels = outputs_of(panels);
        out.tile_stride = width_of(panels);
        out.place_stride = batches_.place_stride(out.tile_stride);
        out.image = Image::dense(sums, in.tiles.size() * tile, out.tile_stride);
        std::int32_t start[kTileWidth];
        for (const PackedWeights::Panel& panel : panels) {
          std::transform(of(panel), of(panel) + panel.width, start + (panel.outputs.begin - out.box.channels.begin),
                         [&](std::int32_t total) { return (128 - zero) * total; });
        }
        for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
          multiply(in, piece_of({0, words_}, chunk, chunks_), panels, out);
          winograd_.transform_output(out, chunk == 0 ? start : nullptr);
        }
        batches_.for_each_row(out.box, in, [&](const Box& part, int64_t first) {
          epilogue_.apply(part, operands, out.image.from(0, first * tile, 0).moved_to(part), result);
        });
      }
    });
  }

 private:
  const std::int32_t* of(const PackedWeights::Panel& panel) const {
    return reinterpret_cast<const std::int32_t*>(packed_.data()) + panel.offset;
  }

  void pack(const LayerSite& site) {
    const Value& conv = site.value();
    const Kernels& kernels = site.kernels();
    int64_t size = 0;
    for (const Range& outputs : panels_of({0, conv.dim(3)}, dots_, kernels.lanes)) {
      panels_.push_back({outputs, 0, round_up(outputs.size(), kernels.lanes), size});
      size += rows_ * panels_.back().width;
    }
    const Value weights(Dequantize(),
                        {conv.operand(1), scalar(1, DType::f32), reshape(conv.operand(3), {conv.dim(3), 1, 1, 1})});
    const auto key = Fingerprint::of(std::string_view("transformed words"), weights.fingerprint(), winograd_.tile);
    const auto prepare = [weights, &kernels, &winograd = winograd_, grouping = Grouping(conv, kernels)] {
      const Packer packer(weights, kernels, grouping, &kernels.winograd[winograd.tile / 2 - 1]);
      return TransformedWords{kernels, winograd, packer, grouping.inputs};
    };
    packed_ = pack_panels<std::int32_t>(site, key, size, panels_, prepare);
  }

  void multiply(const WinogradTiles& in, Range words, std::span<const PackedWeights::Panel> panels,
                const WinogradTiles& out) const {
    const Segment chunk{2 * words.begin, 2 * words.size()};
    IntegerProduct job{.segments = {&chunk, 1}, .pixels = in.tiles.size(), .sums_stride = out.tile_stride};
    const std::int32_t* end = of(panels_[0]) + packed_.elements();
    for (const PackedWeights::Panel& panel : panels) {
      job.width = panel.width;
      for (int64_t place = 0; place < batches_.places(); ++place) {
        job.left = {in.matrices + place * in.place_stride, 2 * in.tile_stride};
        job.panel = of(panel) + (1 + place * words_ + words.begin) * panel.width;
        job.sums = reinterpret_cast<std::int32_t*>(out.matrices + place * out.place_stride) +
                   (panel.outputs.begin - out.box.channels.begin);
        const std::int32_t* next = job.panel + std::min(words_ * panel.width, end - job.panel);
        job.upcoming = {next, static_cast<size_t>(std::min(words.size() * panel.width, end - next))};
        dots_.multiply(job);
      }
    }
  }

  const DotKernels& dots_;
  const IntegerWinogradKernels& winograd_;
  int64_t inputs_;
  int64_t words_;
  int64_t input_stride_;
  int64_t chunks_;
  int64_t rows_;  ///< Of a panel.
  int64_t width_;
  Epilogue epilogue_;
  TileBatches batches_;
  std::vector<PackedWeights::Panel> panels_;
  Tensor packed_;
};

}  // namespace

std::unique_ptr<Layer> make_integer_winograd_conv(LayerSite& site, double cost_to_beat) {
  const Value& conv = site.value();
  // The sum of the weights, times a code, has to fit i32.
  constexpr int64_t kMaxInputs = 4096;
  const int64_t inputs = conv.operand(0).dim(3);
  if (!suits_winograd(*conv.as<Conv>(), 3) || conv.as<Conv>()->groups > 1 || inputs > kMaxInputs) return nullptr;

  const Kernels& kernels = site.kernels();
  const double words = ceil_div(inputs, 2);
  const double vectors = ceil_div(conv.dim(3), kernels.lanes);
  const IntegerWinogradKernels* best = nullptr;
  for (const IntegerWinogradKernels& candidate : kernels.integer_winograd) {
    const double tiles = ceil_div(conv.dim(1), candidate.tile) * ceil_div(conv.dim(2), candidate.tile);
    // For each place of a tile and each vector.
    constexpr double kTransformIn = 8;
    constexpr double kTransformOut = 8;
    const double transforms =
        kTransformIn * std::ceil(words / kernels.lanes) + kTransformOut * vectors * chunks_for(conv, candidate);
    const double per_place =
        integer_product_cost(words * vectors, tiles, kernels.integers.halves, kernels.lanes) + tiles * transforms;
    if (const double cost = (candidate.tile + 2) * (candidate.tile + 2) * per_place; cost < cost_to_beat) {
      best = &candidate;
      cost_to_beat = cost;
    }
  }
  if (best == nullptr) return nullptr;
  site.read(0, conv.operand(0).shape(), LayerSite::Channels::adjacent);
  read_zero_point(site);
  return std::make_unique<IntegerWinogradConv>(site, *best, cost_to_beat);
}

}  // namespace tercel::cpu
