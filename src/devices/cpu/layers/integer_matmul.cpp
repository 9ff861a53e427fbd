// The exact product of two computed matrices of codes. Each row of the images is one product. Both sides are centred to
// 16 bits as they are needed, so neither has to be symmetric.

#include "devices/cpu/layers/integer_weights.h"
#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

class IntegerMatrixProduct final : public Layer {
 public:
  explicit IntegerMatrixProduct(LayerSite& site)
      : kernels_(site.kernels()),
        epilogue_(site.epilogue(site.value().shape())),
        depth_(site.value().operand(0).dim(-1)),
        words_(ceil_div(depth_, 2)),
        width_(kernels_.integers.halves.panel_vectors * kernels_.lanes),
        block_rows_(std::min(std::max<int64_t>(kernels_.cache_floats / 4 / words_, kTileRows), site.value().dim(-2))) {
    const Extent result = extent_of(site.value().shape());
    const double products = static_cast<double>(result.elements()) * depth_;
    traits_ = {.kernel = with_steps("matmul", epilogue_),
               .grain = {1, kTileRows / 2, width_},
               .flops = 2 * products,
               .cost = products / 2 / kernels_.lanes + static_cast<double>(result.rows) * depth_ * result.channels / 4,
               .weight_floats = result.rows > 1 ? 0 : words_ * result.channels,
               .block_pixels = result.columns,
               .scratch_floats = (kTileRows + 3 * words_) * width_ + block_rows_ * words_,
               .arithmetic = arithmetic_of(kernels_.integers.halves)};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    float* panel = scratch + kTileRows * width_;
    const Image left = Image::dense(panel + 3 * words_ * width_, 0, 2 * words_);
    const Segment all{0, depth_};
    for (int64_t y = box.rows.begin; y < box.rows.end; ++y) {
      for (int64_t top = box.columns.begin; top < box.columns.end; top += block_rows_) {
        const Range rows = box.columns.from(top, block_rows_);
        kernels_.integers.center(operands[0].from(y, top, 0), left, {1, rows.size(), depth_}, 0,
                                 zero_point_in(operands[2]));
        for (int64_t first = box.channels.begin; first < box.channels.end; first += width_) {
          const Range columns = box.channels.from(first, width_);
          const int64_t width = round_up(columns.size(), kernels_.lanes);
          pack(operands[1].from(y, 0, first), zero_point_in(operands[3]), columns.size(), width, panel);
          const int64_t tiles = ceil_div(rows.size(), kTileRows);
          for (int64_t tile = 0; tile < tiles; ++tile) {
            const Box part{{y, y + 1}, piece_of(rows, tile, tiles), columns};
            kernels_.integers.halves.multiply(
                {.left = {left.at<std::int16_t>(0, part.columns.begin - top, 0), 2 * words_},
                 .segments = {&all, 1},
                 .pixels = part.columns.size(),
                 .panel = reinterpret_cast<const std::int32_t*>(panel),
                 .width = width,
                 .sums = reinterpret_cast<std::int32_t*>(scratch),
                 .sums_stride = width});
            epilogue_.apply(part, operands, Image::dense(scratch, 0, width).moved_to(part), result);
          }
        }
      }
    }
  }

 private:
  static constexpr int64_t kTileRows = 48;

  /// Each column becomes a row of bytes, then of halves, and then a column of words. After `panel` is room for that.
  void pack(const Image& right, int zero, int64_t columns, int64_t width, float* panel) const {
    Image bytes{right.data, right.origin, 0, right.channel_stride, right.pixel_stride};
    const Extent extent{1, columns, depth_};
    if (bytes.channel_stride != 1) {
      const Image turned = Image::dense(panel + words_ * width_, 0, depth_);
      kernels_.copy_bytes(std::exchange(bytes, turned), turned, extent);
    }
    const Image halves = Image::dense(panel + 2 * words_ * width_, 0, 2 * words_);
    for (int64_t column = 0; column < columns; ++column) *halves.at<std::int16_t>(0, column, 2 * words_ - 1) = 0;
    kernels_.integers.center(bytes, halves, extent, 0, zero);
    kernels_.copy({halves.data, 0, 0, 1, words_}, Image::dense(panel, 0, width), {1, words_, columns});
  }

  const Kernels& kernels_;
  Epilogue epilogue_;
  int64_t depth_;
  int64_t words_;
  int64_t width_;
  int64_t block_rows_;
};

}  // namespace

std::unique_ptr<Layer> make_integer_matmul(LayerSite& site) {
  read_factors(site);
  Shape one_each = site.value().shape();
  for (int axis = std::max(one_each.rank() - 3, 0); axis < one_each.rank(); ++axis) one_each[axis] = 1;
  for (const int zero : {2, 3}) site.read(zero, one_each, LayerSite::Channels::adjacent);
  return std::make_unique<IntegerMatrixProduct>(site);
}

}  // namespace tercel::cpu
