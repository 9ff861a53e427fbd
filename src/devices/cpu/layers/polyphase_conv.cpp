// A large window with a stride of 2, as many networks start with. Each 2x2 block of the input is gathered into one
// pixel. On those pixels the window is half as large and has a stride of 1, so Winograd's method applies.

#include "devices/cpu/layers/direct_sums.h"
#include "devices/cpu/layers/layers.h"
#include "graph/build.h"

namespace tercel::cpu {
namespace {

/// The same convolution of one image's blocks, padding included.
Value on_blocks(const Value& conv) {
  const Value& weights = conv.operand(1);
  const int64_t inputs = weights.dim(1);
  const int64_t taps = ceil_div(weights.dim(2), 2);
  const int64_t spare = weights.dim(2) % 2;
  const Value even = pad(weights, filled(4, 0), {0, 0, spare, spare}, scalar_like(0, weights));
  const Value by_phase = transpose(reshape(even, {conv.dim(3), inputs, taps, 2, taps, 2}), {0, 3, 5, 1, 2, 4});
  const Value blocks = input(0, {DType::f32, {1, conv.dim(1) + taps - 1, conv.dim(2) + taps - 1, 4 * inputs}});
  return {Conv{{taps}, {taps}}, {blocks, reshape(by_phase, {conv.dim(3), 4 * inputs, taps, taps}), conv.operand(2)}};
}

/// What the inner layer is offered. Its operands and its epilogue are those of the outer one.
class BlockSite final : public LayerSite {
 public:
  BlockSite(const LayerSite& outer, const Epilogue& epilogue)
      : outer_(outer), epilogue_(epilogue), value_(on_blocks(outer.value())) {}

 private:
  const Value& value() const override { return value_; }
  const Kernels& kernels() const override { return outer_.kernels(); }
  WeightStore& weights() const override { return outer_.weights(); }
  int threads() const override { return outer_.threads(); }
  bool is_first_product() const override { return true; }
  void read(int /*operand*/, const Shape& /*shape*/, Channels /*channels*/) override {}
  bool can_read_as(const Shape& /*shape*/) override { return false; }
  Epilogue epilogue(const Shape& /*shape*/, InRegisters /*in_registers*/) override { return epilogue_; }

  const LayerSite& outer_;
  const Epilogue& epilogue_;
  Value value_;
};

class PolyphaseConv final : public Layer {
 public:
  explicit PolyphaseConv(LayerSite& site)
      : kernels_(site.kernels()),
        op_(*site.value().as<Conv>()),
        input_(extent_of(site.value().operand(0).shape())),
        margin_(ceil_div(op_.rows.size, 2) - 1),
        originals_(site),
        epilogue_(site.epilogue(site.value().shape(), InRegisters::sum_and_clamp)),
        direct_(site, originals_, epilogue_) {
    BlockSite block_site(site, epilogue_);
    inner_ = make_winograd_conv(block_site);
    const Traits& inner = inner_->traits();
    const int64_t tile = inner.grain.rows;
    part_ = {4 * tile, std::min(24 * tile, round_up(site.value().dim(2), tile)), 4 * input_.channels};
    row_floats_ = round_up((part_.columns + margin_) * part_.channels, kWidestVector);
    traits_ =
        conv_traits(site, Stack::none(site.value()), "polyphase conv " + describe(op_.rows, op_.columns), epilogue_);
    traits_.grain = inner.grain;
    traits_.cost = polyphase_cost(site.value(), kernels_);
    traits_.weight_floats = inner.weight_floats;
    traits_.block_pixels = inner.block_pixels;
    traits_.scratch_floats =
        std::max(blocks_floats() + std::max(inner.scratch_floats, row_floats_), direct_.scratch_floats());
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    std::array<Image, Epilogue::kMaxOperands> inner_operands;
    std::ranges::copy(operands, inner_operands.begin());
    const Image blocks{scratch, 0, row_floats_, part_.channels, 1};
    for (int64_t y = box.rows.begin; y < box.rows.end; y += part_.rows) {
      for (int64_t x = box.columns.begin; x < box.columns.end; x += part_.columns) {
        const Box part{box.rows.from(y, part_.rows), box.columns.from(x, part_.columns), box.channels};
        gather(part, operands[0], blocks, scratch + blocks_floats());
        inner_operands[0] = blocks.from(-y, -x, 0);
        inner_->compute(part, {inner_operands.data(), operands.size()}, result, scratch + blocks_floats());
      }
    }
  }

  void compute_directly(const Box& box, std::span<const Image> operands, const Image& result,
                        float* scratch) const override {
    direct_.compute(box, operands, result, scratch);
  }

 private:
  int64_t blocks_floats() const { return (part_.rows + margin_) * row_floats_; }

  /// Writes the blocks that `part` reads, by way of a `line` of whole pixels.
  void gather(const Box& part, const Image& input, const Image& blocks, float* line) const {
    const Range rows = reach_of(op_.rows, part.rows);
    const Range columns = reach_of(op_.columns, part.columns);
    const Range inside = columns.within({0, input_.columns});
    const Extent pairs{1, part.columns.size() + margin_, 2 * input_.channels};
    for (int64_t row = 0; row < 2 * (part.rows.size() + margin_); ++row) {
      std::fill_n(line, pairs.elements(), 0.0F);
      const int64_t y = rows.begin + row;
      if (y >= 0 && y < std::min(rows.end, input_.rows) && !inside.empty()) {
        kernels_.copy(input.from(y, inside.begin, 0),
                      Image::dense(line, 0, input_.channels).from(0, inside.begin - columns.begin, 0),
                      {1, inside.size(), input_.channels});
      }
      kernels_.copy(Image::dense(line, 0, pairs.channels), blocks.from(row / 2, 0, row % 2 * pairs.channels), pairs);
    }
  }

  const Kernels& kernels_;
  Conv op_;
  Extent input_;
  int64_t margin_;  ///< How many more blocks than results an axis has.
  OriginalWeights originals_;
  Epilogue epilogue_;
  RecoveredSums direct_;
  std::unique_ptr<Layer> inner_;
  Extent part_;
  int64_t row_floats_;
};

}  // namespace

double polyphase_cost(const Value& conv, const Kernels& kernels) {
  // The transformed weights are five times as large, which only a few inputs can afford.
  constexpr int64_t kMostInputs = 8;
  const Conv& op = *conv.as<Conv>();
  const auto suits = [&](const Window& window) {
    return window.size == op.rows.size && window.size >= 5 && window.stride == 2 && window.dilation == 1;
  };
  if (!suits(op.rows) || !suits(op.columns) || op.groups > 1 || op.lacks_taps() ||
      conv.operand(0).dim(3) > kMostInputs || Stack(conv).images > 1)
    return std::numeric_limits<double>::infinity();
  constexpr double kGatherBlock = 12;
  return best_winograd(on_blocks(conv), kernels, true).cost + kGatherBlock * extent_of(conv.shape()).pixels();
}

std::unique_ptr<Layer> make_polyphase_conv(LayerSite& site) {
  site.read(0, site.value().operand(0).shape(), LayerSite::Channels::anywhere);
  return std::make_unique<PolyphaseConv>(site);
}

}  // namespace tercel::cpu
