// Depthwise convolution of codes.
//
// A dot product adds up neighbouring elements, but here neighbours are different channels. So the rows that a strip of
// the result needs are first stacked: each channel of each pixel gets a word with its codes from several rows. Where
// windows move down a row at a time, a strip has two rows, which share the words.

#include <cstring>

#include "devices/cpu/layers/integer_weights.h"
#include "devices/cpu/layers/layers.h"
#include "passes/rewrite.h"

namespace tercel::cpu {
namespace {

class IntegerDepthwiseConv final : public Layer {
 public:
  IntegerDepthwiseConv(LayerSite& site, const DotKernels& dots)
      : dots_(dots),
        op_(*site.value().as<Conv>()),
        input_(extent_of(site.value().operand(0).shape())),
        lanes_(site.kernels().lanes),
        strip_rows_(op_.rows.stride == 1 && op_.rows.dilation == 1 ? 2 : 1),
        stacks_(ceil_div(op_.rows.size + strip_rows_ - 1, dots.depth)),
        vector_words_(stacks_ * op_.columns.size * strip_rows_ * lanes_),
        epilogue_(site.epilogue(site.value().shape())) {
    const Value& conv = site.value();
    const Extent result = extent_of(conv.shape());
    const int64_t padded = round_up(result.channels, lanes_);
    const auto key = Fingerprint::of(std::string_view("depthwise words"), conv.operand(1).fingerprint(),
                                     conv.operand(3).fingerprint(), strip_rows_);
    packed_ = site.weights().get(key, [&] { return pack(conv, site.kernels()); });

    // A block's words and sums stay in the first-level cache.
    constexpr int64_t kBlockWords = 6144;
    constexpr int64_t kFewestColumns = 8;
    const int64_t per_element = stacks_ * op_.columns.stride + strip_rows_;
    const int64_t most_channels = std::max<int64_t>(kBlockWords / per_element / kFewestColumns / 64, 1) * 64;
    block_channels_ =
        padded <= most_channels ? padded : round_up(ceil_div(padded, ceil_div(padded, most_channels)), 64);
    block_columns_ = std::min(std::max(kBlockWords / per_element / block_channels_, kFewestColumns), result.columns);
    stack_words_ = round_up(reach_of(op_.columns, {0, block_columns_}).size() * block_channels_ + 4 * lanes_, 16);

    traits_ = conv_traits(site, Stack::none(site.value()), "depthwise " + describe(op_.rows, op_.columns), epilogue_);
    traits_.arithmetic = arithmetic_of(dots);
    traits_.grain = {strip_rows_, 1, 4 * lanes_};
    traits_.cost = result.pixels() * (2.0 * stacks_ * op_.columns.size * dots.cost + 8) * padded / lanes_;
    traits_.weight_floats = packed_.elements();
    traits_.block_pixels = 4 * result.columns;
    traits_.scratch_floats =
        stacks_ * stack_words_ + (strip_rows_ * block_columns_ + 2) * block_channels_ + 2 * stacks_ * op_.columns.size;
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const Room room = divide(scratch);
    const int64_t across = ceil_div(box.columns.size(), block_columns_);
    for (int64_t first = box.channels.begin; first < box.channels.end; first += block_channels_) {
      const Range channels = box.channels.from(first, block_channels_);
      const int64_t width = round_up(channels.size(), lanes_);
      prepare(channels, operands[1], room);
      DepthwiseProduct job{.words = room.words,
                           .pixel_stride = op_.columns.stride * channels.size(),
                           .taps = {room.taps, static_cast<size_t>(stacks_ * op_.columns.size)},
                           .weights = weights() + first / lanes_ * vector_words_,
                           .start = room.start};
      for (int64_t y = box.rows.begin; y < box.rows.end; y += strip_rows_) {
        for (int64_t index = 0; index < across; ++index) {
          const Box block{box.rows.from(y, strip_rows_), piece_of(box.columns, index, across), channels};
          stack(block, operands[0], room);
          job.extent = {strip_rows_, block.columns.size(), width};
          job.sums = Image::dense(room.sums, block.columns.size(), width);
          dots_.depthwise(job);
          epilogue_.apply(block, operands, job.sums.moved_to(block), result);
        }
      }
    }
  }

 private:
  /// The parts of the scratch memory.
  struct Room {
    std::int32_t* words;
    float* sums;
    std::int32_t* start;
    std::uint8_t* padding;  ///< A pixel of it.
    int64_t* taps;
  };

  Room divide(float* scratch) const {
    float* sums = scratch + stacks_ * stack_words_;
    float* start = sums + strip_rows_ * block_columns_ * block_channels_;
    float* taps = start + 2 * block_channels_;
    // Only a vector of one lane leaves the taps out of line.
    taps -= (taps - scratch) % 2;
    return {reinterpret_cast<std::int32_t*>(scratch), sums, reinterpret_cast<std::int32_t*>(start),
            reinterpret_cast<std::uint8_t*>(start + block_channels_), reinterpret_cast<int64_t*>(taps)};
  }

  /// After the sum of each channel's weights come the words.
  const std::int32_t* totals() const { return reinterpret_cast<const std::int32_t*>(packed_.data()); }
  const std::int32_t* weights() const { return totals() + round_up(input_.channels, lanes_); }

  Tensor pack(const Value& conv, const Kernels& kernels) const {
    const int64_t taps = op_.rows.size * op_.columns.size;
    std::vector<std::int16_t> centred(input_.channels * taps);
    CodeReader(conv.operand(1), conv.operand(3), kernels)
        .read({0, input_.channels}, kernels.integers.halves,
              Image::dense(reinterpret_cast<float*>(centred.data()), taps, 1));

    const int64_t vectors = ceil_div(input_.channels, lanes_);
    Tensor packed(DType::i32, {vectors * (lanes_ + vector_words_)});
    const std::span words = packed.values<std::int32_t>();
    std::ranges::fill(words, 0);
    const int bits = 32 / dots_.depth;
    const std::int16_t* weight = centred.data();
    for (int64_t channel = 0; channel < input_.channels; ++channel) {
      std::int32_t* lane = &words[vectors * lanes_ + channel / lanes_ * vector_words_ + channel % lanes_];
      for (int down = 0; down < op_.rows.size; ++down) {
        for (int64_t x = 0; x < op_.columns.size; ++x, ++weight) {
          words[channel] += *weight;
          const std::uint32_t field = static_cast<std::uint32_t>(*weight) & ((1U << bits) - 1);
          for (int y = 0; y < strip_rows_; ++y) {
            const auto [index, place] = std::div(y + down, dots_.depth);
            lane[((index * op_.columns.size + x) * strip_rows_ + y) * lanes_] |=
                static_cast<std::int32_t>(field << (bits * place));
          }
        }
      }
    }
    return packed;
  }

  void prepare(Range channels, const Image& zeros, const Room& room) const {
    for (int64_t i = 0; i < channels.size(); ++i) {
      room.padding[i] = static_cast<std::uint8_t>(*zeros.at(0, 0, channels.begin + i));
      room.start[i] = (dots_.left_offset - room.padding[i]) * totals()[channels.begin + i];
    }
    int64_t* tap = room.taps;
    for (int64_t index = 0; index < stacks_; ++index) {
      for (int64_t x = 0; x < op_.columns.size; ++x)
        *tap++ = index * stack_words_ + x * op_.columns.dilation * channels.size();
    }
  }

  void stack(const Box& block, const Image& input, const Room& room) const {
    const Range rows = reach_of(op_.rows, block.rows);
    const Range present = rows.within({0, input_.rows});
    const Range all = reach_of(op_.columns, block.columns);
    const int64_t channels = block.channels.size();
    const int64_t left = std::clamp<int64_t>(0, all.begin, all.end);
    const int64_t right = std::clamp(input_.columns, left, all.end);
    for (int64_t index = 0; index < stacks_; ++index) {
      Stacking job{.channels = channels, .words = room.words + index * stack_words_};
      const auto add = [&](int64_t pixels, bool is_inside) {
        if (pixels == 0) return;
        for (int i = 0; i < dots_.depth; ++i) {
          const int64_t y = rows.begin + (index * dots_.depth + i) * op_.rows.dilation;
          // A row below the windows has no weight, so any codes will do, and the same as above are the quickest.
          const bool repeats = i > 0 && y >= rows.end;
          const bool exists = is_inside && y >= present.begin && y < present.end;
          job.rows[i] = repeats  ? job.rows[i - 1]
                        : exists ? input.at<std::uint8_t>(y, left, block.channels.begin)
                                 : room.padding;
          job.pixel_strides[i] = repeats ? job.pixel_strides[i - 1] : exists ? input.pixel_stride : 0;
        }
        job.pixels = pixels;
        dots_.stack(job);
        job.words += pixels * channels;
      };
      add(left - all.begin, false);
      add(right - left, true);
      add(all.end - right, false);
    }
  }

  const DotKernels& dots_;
  Conv op_;
  Extent input_;
  int64_t lanes_;
  int64_t strip_rows_;
  int64_t stacks_;
  int64_t vector_words_;  ///< The weights for a vector of channels.
  Epilogue epilogue_;
  Tensor packed_;
  int64_t block_channels_;
  int64_t block_columns_;
  int64_t stack_words_;
};

}  // namespace

bool suits_integer_depthwise(const Value& conv) {
  // The gaps in a window and between windows are stacked too. More taps could overflow the start of a sum.
  constexpr int64_t kMaxGap = 64;
  constexpr int64_t kMaxTaps = 32'768;
  const Conv& op = *conv.as<Conv>();
  return is_depthwise(conv) && conv.dim(3) > 1 && std::max(op.columns.stride, op.columns.dilation) <= kMaxGap &&
         op.rows.size * op.columns.size <= kMaxTaps;
}

std::unique_ptr<Layer> make_integer_depthwise_conv(LayerSite& site) {
  const Value& conv = site.value();
  site.read(0, conv.operand(0).shape(), LayerSite::Channels::adjacent);
  site.read(2, {conv.dim(0), 1, 1, conv.dim(3)}, LayerSite::Channels::anywhere);
  return std::make_unique<IntegerDepthwiseConv>(site, dots_for(conv, site.kernels()));
}

}  // namespace tercel::cpu
