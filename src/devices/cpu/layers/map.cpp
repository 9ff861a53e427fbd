// The layers that look at one element at a time.

#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

// Loading and storing a vector from the second-level cache takes about this long.
constexpr double kCostOfMoving = 4;

/// Without the last axes, if they would leave a row only one element. Many small images become one, if they can.
Shape shape_to_map(LayerSite& site) {
  constexpr int64_t kSmallImage = 1024;
  Shape shape = site.value().shape();
  if (shape.rank() >= 2 && shape[-1] * shape[-2] == 1) {
    while (shape.rank() > 1 && shape[-1] == 1) shape = subrange(shape, 0, shape.rank() - 1);
  }
  const Extent image = extent_of(shape);
  if (image.elements() >= kSmallImage || image.elements() == shape.elements()) return shape;
  for (int kept = 1; kept <= 2; ++kept) {
    const Shape last = subrange(shape, shape.rank() - kept, shape.rank());
    const Shape merged = joined({shape.elements() / last.elements()}, last);
    if (site.can_read_as(merged)) return merged;
  }
  return shape;
}

class Map final : public Layer {
 public:
  Map(LayerSite& site, const Shape& shape) : epilogue_(site.epilogue(shape)) {
    const auto operations = static_cast<double>(extent_of(shape).elements() * epilogue_.length());
    traits_ = {.kernel = epilogue_.names(),
               .grain = {1, 1, site.kernels().lanes},
               .flops = operations,
               .cost = kCostOfMoving * operations / site.kernels().lanes,
               .is_local = shape.rank() == site.value().rank(),
               .spent_operands = {0, Epilogue::kMaxOperands}};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result,
               float* /*scratch*/) const override {
    epilogue_.apply(box, operands, result);
  }

 private:
  Epilogue epilogue_;
};

class Copy final : public Layer {
 public:
  Copy(const Kernels& kernels, const Extent& extent, DType dtype) : copy_(kernels.copy_of(dtype)) {
    const int64_t line = 64 / size_of(dtype);
    const double vectors = static_cast<double>(extent.elements()) * size_of(dtype) / sizeof(float) / kernels.lanes;
    traits_ = {.kernel = "copy", .grain = {1, line, line}, .cost = 2 * kCostOfMoving * vectors};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result,
               float* /*scratch*/) const override {
    copy_(operands[0].from(box), result.from(box), box.extent());
  }

 private:
  Kernels::Copy copy_;
};

}  // namespace

std::unique_ptr<Layer> make_map(LayerSite& site) { return std::make_unique<Map>(site, shape_to_map(site)); }

std::unique_ptr<Layer> make_copy(const Kernels& kernels, const Extent& extent, DType dtype) {
  return std::make_unique<Copy>(kernels, extent, dtype);
}

}  // namespace tercel::cpu
