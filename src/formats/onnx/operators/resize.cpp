// Resize, and Upsample, which it replaced.

#include "lowering/compose/resize.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/layout.h"

namespace tercel::onnx {
namespace {

using namespace compose;

Interpolation interpolation_of(Node& node) {
  return choice<Interpolation>(node, "mode",
                               {{"nearest", Interpolation::nearest},
                                {"linear", Interpolation::linear},
                                {"bilinear", Interpolation::linear},
                                {"cubic", Interpolation::cubic}});
}

Resizing resizing_of(Node& node) {
  return {
      .interpolation = interpolation_of(node),
      .coordinates = choice<Coordinates>(node, "coordinate_transformation_mode",
                                         {{"half_pixel", Coordinates::half_pixel},
                                          {"half_pixel_symmetric", Coordinates::half_pixel_symmetric},
                                          {"pytorch_half_pixel", Coordinates::pytorch_half_pixel},
                                          {"tf_half_pixel_for_nn", Coordinates::tf_half_pixel},
                                          {"asymmetric", Coordinates::asymmetric},
                                          {"align_corners", Coordinates::align_corners},
                                          {"tf_crop_and_resize", Coordinates::crop}}),
      .rounding = choice<Rounding>(node, "nearest_mode",
                                   {{"round_prefer_floor", Rounding::half_down},
                                    {"round_prefer_ceil", Rounding::half_up},
                                    {"floor", Rounding::floor},
                                    {"ceil", Rounding::ceil}}),
      .cubic_coefficient = node.get<double>("cubic_coeff_a", -0.75),
      .antialias = flag(node, "antialias"),
      .exclude_outside = flag(node, "exclude_outside"),
      .outside = node.get<double>("extrapolation_value", 0),
  };
}

std::vector<ResizedAxis> by_scales(const Value& x, const Dims& axes, const std::vector<double>& scales) {
  require(std::ssize(scales) == axes.rank(), "{} scales do not suit {} axes", scales.size(), axes.rank());
  std::vector<ResizedAxis> resized(scales.size());
  for (int i = 0; i < axes.rank(); ++i) resized[i] = resized_by(x, axes[i], scales[i]);
  return resized;
}

std::vector<ResizedAxis> to_sizes(Node& node, const Value& x, const Dims& axes, const Integers& sizes) {
  require(std::ssize(sizes) == axes.rank(), "{} sizes do not suit {} axes", sizes.size(), axes.rank());
  std::vector<ResizedAxis> resized(sizes.size());
  for (int i = 0; i < axes.rank(); ++i) resized[i] = resized_to(x, axes[i], table_size(sizes[i]));

  enum class Fit { stretch, inside, around };
  const auto fit = choice<Fit>(node, "keep_aspect_ratio_policy",
                               {{"stretch", Fit::stretch}, {"not_larger", Fit::inside}, {"not_smaller", Fit::around}});
  if (fit == Fit::stretch) return resized;
  const auto [least, most] = std::ranges::minmax(resized, {}, &ResizedAxis::scale);
  for (ResizedAxis& axis : resized) {
    axis.scale = fit == Fit::inside ? least.scale : most.scale;
    axis.length = convert<int64_t>(std::round(axis.scale * static_cast<double>(x.dim(axis.axis))));
  }
  return resized;
}

/// Also Resize before operator set 11.
Value lower_upsample(Node& node) {
  const Value x = node.input(0);
  std::vector<double> scales = node.has_input(1) ? node.numbers(1) : node.get<std::vector<double>>("scales", {});
  if (node.has("height_scale")) scales = {1, 1, node.get<double>("height_scale"), node.get<double>("width_scale")};
  return resize(x, by_scales(x, all_axes(x.rank()), scales),
                {interpolation_of(node), Coordinates::asymmetric, Rounding::floor_unless_shrinking});
}

Value lower_resize(Node& node) {
  if (node.version() < 11) return lower_upsample(node);
  // Before operator set 13, an empty tensor stood for an absent input.
  const auto is_given = [&](size_t index) { return node.has_input(index) && node.exact_input(index).elements() > 0; };
  require(is_given(2) != is_given(3), "expected either scales or sizes");
  const Value x = node.input(0);
  const Dims axes = node.has("axes") ? resolve_axes(dims(node, "axes"), x.rank()) : all_axes(x.rank());
  std::vector<ResizedAxis> resized =
      is_given(2) ? by_scales(x, axes, node.numbers(2)) : to_sizes(node, x, axes, node.integers(3));

  const Resizing how = resizing_of(node);
  if (how.coordinates == Coordinates::crop && is_given(1)) {
    const std::vector<double> region = node.numbers(1);
    require(region.size() == 2 * resized.size(), "a region of {} numbers does not suit {} axes", region.size(),
            resized.size());
    for (size_t i = 0; i < resized.size(); ++i) {
      resized[i].start = region[i];
      resized[i].end = region[resized.size() + i];
    }
  }
  return resize(x, resized, how);
}

}  // namespace

void add_resize(OperatorTable& table) {
  table.add("Resize", lower_resize);
  table.add("Upsample", lower_upsample);
}

}  // namespace tercel::onnx
