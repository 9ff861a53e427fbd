// Convolution as a matrix product, in which a pixel's row is its window.
//
// Unless the window is a single tap, a block's input is first copied into a patch with its padding. The product then
// meets no border, each row of the window is one segment, and the copy takes any layout: it is all that a first layer
// on three planes needs.

#include "devices/cpu/layers/filter.h"
#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

// Every tile height divides this.
constexpr int64_t kPixelGrain = 24;

class DirectConv final : public Layer {
 public:
  DirectConv(LayerSite& site, bool stages)
      : kernels_(site.kernels()),
        op_(*site.value().as<Conv>()),
        input_(extent_of(site.value().operand(0).shape())),
        grouping_(site.value(), kernels_),
        filter_(site, grouping_, nullptr),
        epilogue_(site.epilogue(site.value().shape(), true)),
        stages_(stages) {
    const Extent result = extent_of(site.value().shape());
    const int64_t taps = op_.rows.size * op_.columns.size;
    choose_blocks(result);
    plan_passes();
    traits_.kernel = with_steps("conv " + describe(op_.rows, op_.columns), epilogue_);
    traits_.grain.channels = kernels_.lanes;
    traits_.flops = 2.0 * result.elements() * taps * input_.channels / op_.groups;
    traits_.cost = static_cast<double>(result.pixels()) * filter_.size() / kernels_.lanes;
    traits_.weight_floats = filter_.size();
    traits_.is_local = true;
    traits_.rows = op_.rows;
    traits_.columns = op_.columns;
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    const bool is_pointwise = !stages_ && op_.rows.stride == 1 && op_.columns.stride == 1;
    const Box all = is_pointwise ? flattened(box, operands, result) : box;
    const int64_t down = stages_ ? ceil_div(all.rows.size(), block_.rows) : 1;
    const int64_t across = stages_ ? ceil_div(all.columns.size(), block_.columns) : 1;
    bool is_cold = true;
    for (int64_t index = 0; index < down * across; ++index, is_cold = false) {
      const Box block{piece_of(all.rows, index / across, down), piece_of(all.columns, index % across, across)};
      for (auto rest = filter_.panels_from(box.channels); !rest.empty();) {
        const auto panels = Filter::first_group(rest);
        rest = rest.subspan(panels.size());
        const Image input = operands[0].from(0, 0, panels[0].first_input);
        const Image windows = stages_ ? stage(block, input, scratch) : strided(input);
        multiply_block(block, windows, panels, operands, result, is_cold);
      }
    }
  }

 private:
  /// Some rows of the panels, and the segments that they multiply.
  struct Pass {
    Range segments;
    Range rows;
  };

  void choose_blocks(const Extent& result) {
    const int64_t cache = kernels_.cache_floats;
    const int64_t taps = op_.rows.size * op_.columns.size;
    const int64_t per_pixel = grouping_.inputs * std::min(taps, op_.rows.stride * op_.columns.stride);
    // Weights that stay in the second-level cache leave the first to the pixels. Others must serve all that fit there.
    streams_ = filter_.size() / grouping_.count > cache / 4;
    const int64_t pixels = streams_ ? cache / 3 / per_pixel : 4096 / (per_pixel + filter_.widest());
    traits_.block_pixels = std::max(round_up(pixels, kPixelGrain), 2 * kPixelGrain);
    if (!stages_) return;

    // A block a few rows high copies few of them twice.
    const int64_t staged = std::max(traits_.block_pixels, cache / 16 / per_pixel);
    block_.columns = ceil_div(result.columns, ceil_div(result.columns, std::max(staged / 4, 2 * kPixelGrain)));
    block_.rows = std::min(ceil_div(staged, block_.columns), result.rows);
    patch_ = {reach_of(op_.rows, {0, block_.rows}).size(), reach_of(op_.columns, {0, block_.columns}).size(),
              grouping_.inputs};
    // A window that is mostly gaps takes less room as a patch for each tap.
    by_tap_ = static_cast<double>(patch_.rows) * patch_.columns > static_cast<double>(taps) * block_.pixels();
    if (by_tap_) patch_ = {block_.rows, block_.columns, grouping_.inputs};
    traits_.scratch_floats = patch_.elements() * (by_tap_ ? taps : 1);
  }

  void plan_passes() {
    // The part of a panel that one pass reads stays in the cache, and the next part can be fetched meanwhile.
    const int64_t most = ceil_div(kernels_.cache_floats / 8, filter_.widest());
    const int64_t depth = op_.rows.size * op_.columns.size * grouping_.inputs;
    const int64_t count = ceil_div(depth, most);
    passes_.resize(count);
    for (int64_t index = 0; index < count; ++index) {
      Pass& pass = passes_[index];
      pass.rows = piece_of({0, depth}, index, count);
      pass.segments.begin = std::ssize(segments_);
      for (int64_t row = pass.rows.begin; row < pass.rows.end;) {
        const int64_t channel = row % grouping_.inputs;
        const Segment next{offset_of_tap(row / grouping_.inputs) + channel,
                           std::min(grouping_.inputs - channel, pass.rows.end - row)};
        const bool continues =
            row > pass.rows.begin && segments_.back().offset + segments_.back().length == next.offset;
        continues ? void(segments_.back().length += next.length) : segments_.push_back(next);
        row += next.length;
      }
      pass.segments.end = std::ssize(segments_);
    }
  }

  int64_t offset_of_tap(int64_t tap) const {
    if (by_tap_) return tap * patch_.elements();
    const int64_t row = tap / op_.columns.size * op_.rows.dilation;
    return (row * patch_.columns + tap % op_.columns.size * op_.columns.dilation) * patch_.channels;
  }

  /// The image whose pixel (y, x) is where the window of the result's (y, x) starts.
  Image strided(Image image) const {
    image.row_stride *= op_.rows.stride;
    image.pixel_stride *= op_.columns.stride;
    return image;
  }

  /// Copies `inside`, a part of `all`, and fills the rest with zeros. `to` starts at the corner of `all`.
  void copy_padded(const Image& from, const Box& all, Box inside, const Image& to) const {
    if (inside.columns.empty()) inside.rows.end = inside.rows.begin;
    const auto clear = [&](int64_t y, Range columns) {
      if (!columns.empty())
        std::fill_n(to.at(y - all.rows.begin, columns.begin - all.columns.begin, 0), columns.size() * patch_.channels,
                    0.0F);
    };
    for (int64_t y = all.rows.begin; y < all.rows.end; ++y) {
      if (y < inside.rows.begin || y >= inside.rows.end) {
        clear(y, all.columns);
      } else {
        clear(y, {all.columns.begin, inside.columns.begin});
        clear(y, {inside.columns.end, all.columns.end});
      }
    }
    if (inside.rows.empty()) return;
    kernels_.copy(from.from(inside),
                  to.from(inside.rows.begin - all.rows.begin, inside.columns.begin - all.columns.begin, 0),
                  {inside.rows.size(), inside.columns.size(), patch_.channels});
  }

  /// Returns what `strided` would for the padded input.
  Image stage(const Box& block, const Image& input, float* scratch) const {
    const auto patch_at = [&](int64_t offset) {
      return Image::dense(scratch + offset, patch_.columns, patch_.channels);
    };
    if (!by_tap_) {
      const Box all{reach_of(op_.rows, block.rows), reach_of(op_.columns, block.columns)};
      copy_padded(input, all, {all.rows.within({0, input_.rows}), all.columns.within({0, input_.columns})},
                  patch_at(0));
      return strided(patch_at(0)).from(-block.rows.begin, -block.columns.begin, 0);
    }
    const auto landing_inside = [](const Window& window, int64_t shift, int64_t length) {
      return Range{ceil_div(std::max<int64_t>(-shift, 0), window.stride),
                   ceil_div(std::max<int64_t>(length - shift, 0), window.stride)};
    };
    for (int64_t tap = 0; tap < op_.rows.size * op_.columns.size; ++tap) {
      const int64_t down = tap / op_.columns.size * op_.rows.dilation - op_.rows.before;
      const int64_t across = tap % op_.columns.size * op_.columns.dilation - op_.columns.before;
      const Box inside{block.rows.within(landing_inside(op_.rows, down, input_.rows)),
                       block.columns.within(landing_inside(op_.columns, across, input_.columns))};
      copy_padded(strided(input.from(down, across, 0)), block, inside, patch_at(offset_of_tap(tap)));
    }
    return patch_at(0).from(-block.rows.begin, -block.columns.begin, 0);
  }

  void multiply_block(const Box& block, const Image& windows, std::span<const Filter::Panel> panels,
                      std::span<const Image> operands, const Image& result, bool is_cold) const {
    const Finish finish = epilogue_.finish(operands);
    const int64_t columns = block.columns.size();
    const int64_t across = ceil_div(columns, traits_.block_pixels + traits_.block_pixels / 2);
    const bool joins_rows =
        across == 1 && result.is_seamless(columns) && (!finish.addend || finish.addend->is_seamless(columns));
    const int64_t down = ceil_div(block.rows.size(), joins_rows ? ceil_div(traits_.block_pixels, columns) : 1);
    for (int64_t y = 0; y < down; ++y) {
      for (int64_t x = 0; x < across; ++x, is_cold = false) {
        Box part{piece_of(block.rows, y, down), piece_of(block.columns, x, across, kPixelGrain)};
        if (part.columns.empty()) continue;
        for (const Filter::Panel& panel : panels) {
          part.channels = panel.outputs;
          multiply_panel(part, windows, panel, finish, result, is_cold || streams_);
          epilogue_.apply(part, operands, result);
        }
      }
    }
  }

  void multiply_panel(const Box& part, const Image& windows, const Filter::Panel& panel, const Finish& finish,
                      const Image& result, bool fetches_ahead) const {
    Product job{.left = windows.at(part.rows.begin, part.columns.begin, 0),
                .left_stride = windows.pixel_stride,
                .run = part.columns.size(),
                .jump = windows.row_stride - part.columns.size() * windows.pixel_stride,
                .pixels = part.extent().pixels(),
                .width = panel.outputs.size(),
                .start = filter_.bias(panel.outputs.begin),
                .result = result.at(part),
                .result_stride = result.pixel_stride};
    for (const Pass& pass : passes_) {
      job.segments = std::span(segments_).subspan(pass.segments.begin, pass.segments.size());
      job.panel = filter_.weights(panel) + pass.rows.begin * panel.width;
      const int64_t size = pass.rows.size() * panel.width;
      if (fetches_ahead) job.upcoming = filter_.ahead(job.panel + size, size);
      if (&pass == &passes_.back()) {
        job.low = finish.low;
        job.high = finish.high;
        job.addend = finish.addend != nullptr ? finish.addend->at(part) : nullptr;
        job.addend_stride = finish.addend != nullptr ? finish.addend->pixel_stride : 0;
      }
      kernels_.multiply(job);
      job.start = job.result;
      job.start_stride = job.result_stride;
    }
  }

  const Kernels& kernels_;
  Conv op_;
  Extent input_;
  Grouping grouping_;
  Filter filter_;
  Epilogue epilogue_;
  bool stages_;
  bool by_tap_ = false;
  bool streams_ = false;
  Extent block_;
  Extent patch_;
  std::vector<Segment> segments_;
  std::vector<Pass> passes_;
};

}  // namespace

std::unique_ptr<Layer> make_direct_conv(LayerSite& site) {
  const Conv& op = *site.value().as<Conv>();
  const auto is_one_tap = [](const Window& window) {
    return window.size == 1 && window.before == 0 && window.after == 0;
  };
  const bool stages = !is_one_tap(op.rows) || !is_one_tap(op.columns);
  site.read(0, site.value().operand(0).shape(), stages ? LayerSite::Channels::anywhere : LayerSite::Channels::adjacent);
  return std::make_unique<DirectConv>(site, stages);
}

}  // namespace tercel::cpu
