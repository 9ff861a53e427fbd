// The product of two computed matrices, as in attention. Each row of the images is one product, and the right matrix is
// packed as it is needed, from any layout.

#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

class MatrixProduct final : public Layer {
 public:
  explicit MatrixProduct(LayerSite& site)
      : kernels_(site.kernels()),
        epilogue_(site.epilogue(site.value().shape())),
        depth_(site.value().operand(0).dim(-1)),
        width_(kernels_.best_panel_width()),
        passes_(ceil_div(depth_ * width_, kernels_.cache_floats / 8)) {
    const Extent result = extent_of(site.value().shape());
    const double products = static_cast<double>(result.elements()) * depth_;
    traits_ = {.kernel = with_steps("matmul", epilogue_),
               .grain = {1, 24, width_},
               .flops = 2 * products,
               .cost = products / kernels_.lanes + static_cast<double>(result.rows) * depth_ * result.channels / 4,
               .weight_floats = result.rows > 1 ? 0 : depth_ * result.channels,
               .block_pixels = result.columns,
               .scratch_floats = ceil_div(depth_, passes_) * width_};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    for (int64_t y = box.rows.begin; y < box.rows.end; ++y) {
      for (int64_t first = box.channels.begin; first < box.channels.end; first += width_) {
        const Box part{{y, y + 1}, box.columns, box.channels.from(first, width_)};
        const int64_t width = part.channels.size();
        const int64_t padded = kernels_.padded(width);
        for (int64_t pass = 0; pass < passes_; ++pass) {
          const Range rows = piece_of({0, depth_}, pass, passes_);
          if (padded != width) std::fill_n(scratch, rows.size() * padded, 0.0F);
          kernels_.copy(operands[1].from(y, rows.begin, first), Image::dense(scratch, rows.size(), padded),
                        {1, rows.size(), width});
          const Segment segment{rows.begin, rows.size()};
          kernels_.plain.multiply({.left = {operands[0].at(y, box.columns.begin, 0), operands[0].pixel_stride},
                                   .segments = {&segment, 1},
                                   .pixels = box.columns.size(),
                                   .panel = scratch,
                                   .width = width,
                                   .start = pass > 0 ? result.at(part) : nullptr,
                                   .start_stride = pass > 0 ? result.pixel_stride : 0,
                                   .result = result.at(part),
                                   .result_stride = result.pixel_stride});
        }
        epilogue_.apply(part, operands, result);
      }
    }
  }

 private:
  const Kernels& kernels_;
  Epilogue epilogue_;
  int64_t depth_;
  int64_t width_;
  int64_t passes_;
};

}  // namespace

void read_factors(LayerSite& site) {
  const Shape& shape = site.value().shape();
  const int64_t depth = site.value().operand(0).dim(-1);
  site.read(0, with_dim(shape, -1, depth), LayerSite::Channels::adjacent);
  site.read(1, with_dim(shape, -2, depth), LayerSite::Channels::anywhere);
}

std::unique_ptr<Layer> make_matmul(LayerSite& site) {
  read_factors(site);
  return std::make_unique<MatrixProduct>(site);
}

}  // namespace tercel::cpu
