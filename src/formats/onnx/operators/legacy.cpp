// Experimental operators that ONNX dropped in version 1.5. ONNX Runtime still runs them, and converters from Caffe,
// Core ML and Darknet wrote them.

#include "base/elements.h"
#include "formats/onnx/operators/delegate.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/layout.h"

namespace tercel::onnx {
namespace {

Value legacy_images(Node& node) {
  Value x = node.input(0);
  require(x.rank() == 4, "expected a batch of images, got {}", x);
  return x;
}

Value lower_image_scaler(Node& node) {
  const Value x = legacy_images(node);
  Value scaled = x * node.get<double>("scale", 1);
  const auto bias = node.get<std::vector<double>>("bias", {});
  if (bias.empty()) return scaled;
  require(std::ssize(bias) == x.dim(1), "{} biases do not suit {}", bias.size(), x);
  return scaled + compose::aligned_at(literal(converted(to_tensor(bias), x.dtype())), 1, 4);
}

/// `border` is left, top, right and bottom. A `scale` is the height and width to keep, in place of the last two.
Value lower_crop(Node& node) {
  const Value x = legacy_images(node);
  const Dims border = dims(node, "border");
  const Dims kept = dims(node, "scale");
  require(border.rank() == 4 && (kept.rank() == 0 || kept.rank() == 2),
          "expected a border of four numbers and a scale of two, got {} and {}", border, kept);
  const auto cut = [&](const Value& image, int axis, int64_t before, int64_t after) {
    const int64_t side = x.dim(axis);
    require(before >= 0 && after >= 0 && after <= side && before <= side - after, "the border {} does not fit {}",
            border, x);
    const int64_t count = kept.rank() == 0 ? side - before - after : kept[axis - 2];
    require(count >= 0 && count <= side - before, "the scale {} does not fit {}", kept, x);
    return slice(image, axis, before, count);
  };
  return cut(cut(x, 2, border[1], border[3]), 3, border[0], border[2]);
}

Value lower_affine(Node& node) { return node.input(0) * node.get<double>("alpha", 1) + node.get<double>("beta", 0); }

/// `alpha * f(beta * x)`.
OperatorTable::Lower scaled_both_sides(UnaryKind kind) {
  return
      [kind](Node& node) { return node.get<double>("alpha") * unary(kind, node.get<double>("beta") * node.input(0)); };
}

}  // namespace

void add_legacy(OperatorTable& table) {
  table.add("Affine", lower_affine);
  table.add("Crop", lower_crop);
  table.add("DynamicSlice", [](Node& node) { return delegate(node, "Slice", node.inputs()); });
  table.add("ImageScaler", lower_image_scaler);
  table.add("ParametricSoftplus", scaled_both_sides(UnaryKind::softplus));
  table.add("ScaledTanh", scaled_both_sides(UnaryKind::tanh));
}

}  // namespace tercel::onnx
