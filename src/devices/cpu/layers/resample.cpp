// Resizing, a row at a time: the input rows that it needs are blended into one, and that is blended along its length.

#include <cstring>

#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

struct Table {
  Table() = default;
  Table(const LayerSite& site, int position)
      : indices(site.weights().get(site.value().operand(1 + 2 * position))),
        weights(site.weights().get(site.value().operand(2 + 2 * position))),
        taps(indices.shape()[1]) {}

  const std::int32_t* indices_of(int64_t place) const {
    return reinterpret_cast<const std::int32_t*>(indices.data()) + place * taps;
  }
  const float* weights_of(int64_t place) const { return reinterpret_cast<const float*>(weights.data()) + place * taps; }

  Tensor indices;
  Tensor weights;
  int64_t taps = 0;  ///< None for an axis that stays as it is.
};

class Resampling final : public Layer {
 public:
  Resampling(LayerSite& site, const Shape& input, const Shape& result, Table rows, Table columns)
      : kernels_(site.kernels()),
        epilogue_(site.epilogue(result, false)),
        input_(extent_of(input)),
        rows_(std::move(rows)),
        columns_(std::move(columns)),
        has_bytes_(site.value().dtype() == DType::u8) {
    const Extent extent = extent_of(result);
    traits_ = {.kernel = with_steps("resample", epilogue_),
               .grain = extent,
               .cost = 3.0 * extent.pixels() * columns_.taps * ceil_div(extent.channels, kernels_.lanes),
               .scratch_floats = rows_.taps > 1 ? input_.columns * input_.channels : 0};
    traits_.grain.rows = 1;
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    for (int64_t y = box.rows.begin; y < box.rows.end; ++y) {
      const Image row = blended_row(y, operands[0], scratch);
      if (has_bytes_) {
        for (int64_t x = 0; x < box.columns.size(); ++x)
          std::memcpy(result.at<std::byte>(y, x, 0), row.at<std::byte>(0, *columns_.indices_of(x), 0), input_.channels);
      } else {
        kernels_.interpolate({row.at(0, 0, 0), row.pixel_stride, columns_.indices_of(0), columns_.weights_of(0),
                              columns_.taps, result.at(y, 0, 0), result.pixel_stride, box.columns.size(),
                              input_.channels});
      }
      epilogue_.apply({{y, y + 1}, box.columns, box.channels}, operands, result);
    }
  }

 private:
  Image blended_row(int64_t y, const Image& input, float* scratch) const {
    if (rows_.taps <= 1) return input.from(rows_.taps == 1 ? *rows_.indices_of(y) : y, 0, 0);
    const bool is_dense = input.pixel_stride == input_.channels;
    for (int64_t x = 0; x < (is_dense ? 1 : input_.columns); ++x) {
      kernels_.interpolate({input.at(0, x, 0), input.row_stride, rows_.indices_of(y), rows_.weights_of(y), rows_.taps,
                            scratch + x * input_.channels, 0, 1, input_.channels * (is_dense ? input_.columns : 1)});
    }
    return Image::dense(scratch, input_.columns, input_.channels);
  }

  const Kernels& kernels_;
  Epilogue epilogue_;
  Extent input_;
  Table rows_;
  Table columns_;
  bool has_bytes_;  ///< Those have one tap.
};

}  // namespace

std::unique_ptr<Layer> make_resample(LayerSite& site) {
  const Dims& axes = site.value().as<Resample>()->axes;
  const int later = axes[-1] > axes[0] ? 1 : 0;
  const int axis = static_cast<int>(axes[later]);
  const auto as_image = [&](const Shape& shape) {
    return joined(subrange(shape, 0, axis + 1), {subrange(shape, axis + 1, shape.rank()).elements()});
  };
  const Shape input = as_image(site.value().operand(0).shape());
  site.read(0, input, LayerSite::Channels::adjacent);
  return std::make_unique<Resampling>(site, input, as_image(site.value().shape()),
                                      axes.rank() == 2 ? Table(site, 1 - later) : Table(), Table(site, later));
}

}  // namespace tercel::cpu
