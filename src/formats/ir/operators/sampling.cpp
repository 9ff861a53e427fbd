// Operators that read a picture between its pixels.

#include <cmath>

#include "base/elements.h"
#include "formats/ir/operators/families.h"
#include "formats/ir/operators/sliding.h"
#include "lowering/compose/layout.h"
#include "lowering/compose/regions.h"
#include "lowering/compose/sampling.h"
#include "reference/reference.h"

namespace tercel::ir {
namespace {

using namespace compose;

Resizing resizing_of(const NodeLowering& node, Data data) {
  using enum Interpolation;
  Resizing how{.interpolation = data.choice<Interpolation>("mode", {{"nearest", nearest},
                                                                    {"linear", linear},
                                                                    {"linear_onnx", linear},
                                                                    {"bilinear_pillow", linear},
                                                                    {"cubic", cubic},
                                                                    {"bicubic_pillow", cubic}}),
               .cubic_coefficient = data.number("cube_coeff", -0.75)};
  if (node.version() < 4) {
    how.coordinates = data.flag("align_corners", true) ? Coordinates::align_corners : Coordinates::asymmetric;
    how.rounding = Rounding::floor_unless_shrinking;
    return how;
  }
  const std::string mode = data.word("mode");
  if (mode.ends_with("_pillow")) {
    how.antialias = how.exclude_outside = true;
    return how;
  }
  if (mode == "linear") how.antialias = how.exclude_outside = data.flag("antialias");
  how.coordinates = data.choice<Coordinates>("coordinate_transformation_mode",
                                             {{"half_pixel", Coordinates::half_pixel},
                                              {"pytorch_half_pixel", Coordinates::pytorch_half_pixel},
                                              {"asymmetric", Coordinates::asymmetric},
                                              {"tf_half_pixel_for_nn", Coordinates::tf_half_pixel},
                                              {"align_corners", Coordinates::align_corners}});
  how.rounding = data.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::half_down},
                                                        {"round_prefer_ceil", Rounding::half_up},
                                                        {"floor", Rounding::floor},
                                                        {"ceil", Rounding::ceil},
                                                        {"simple", Rounding::floor_unless_shrinking}});
  return how;
}

Lowered interpolate(NodeLowering& node, Data data) {
  // OpenVINO adds this to a scale, so that a third of 9 is 3 however the third was rounded.
  constexpr float kNudge = 1e-6F;
  const int rank = node.input(0).rank();
  const auto padding = [&](std::string_view name) {
    return subrange(joined(data.dims(name), filled(std::max(rank - data.dims(name).rank(), 0), 0)), 0, rank);
  };
  const Value x = pad_or_crop(node.input(0), padding("pads_begin"), padding("pads_end"));

  // From opset 4 to 10, both the sizes and the scales are inputs.
  const size_t scales_input = node.version() < 11 ? 2 : 1;
  Dims axes = node.has_input(scales_input + 1) ? dims_of(node, scales_input + 1) : all_axes(rank);
  if (node.version() < 4) axes = data.dims("axes");
  const bool by_scales = data.choice<bool>("shape_calculation_mode", {{"sizes", false}, {"scales", true}});
  const std::vector<double> amounts = node.numbers(by_scales ? scales_input : 1);
  require(std::ssize(amounts) == axes.rank(), "there are {} sizes or scales for the axes {}", amounts.size(), axes);

  std::vector<ResizedAxis> resized;
  for (int index = 0; index < axes.rank(); ++index) {
    const int64_t axis = axes[index];
    const double amount = amounts[index];
    if (by_scales && amount != 1) {
      const float length = static_cast<float>(x.dim(axis)) * (static_cast<float>(amount) + kNudge);
      resized.push_back({axis, convert<int64_t>(length), amount});
    } else {
      resized.push_back(resized_to(x, axis, by_scales ? x.dim(axis) : convert<int64_t>(amount)));
    }
  }
  return resize(x, resized, resizing_of(node, data));
}

Lowered sample_grid(NodeLowering& node, Data data) {
  using enum Interpolation;
  using enum Outside;
  return grid_sample(
      node.input(0), node.input(1),
      {data.choice<Interpolation>("mode", {{"bilinear", linear}, {"bicubic", cubic}, {"nearest", nearest}}),
       data.choice<Outside>("padding_mode", {{"zeros", zeros}, {"border", border}, {"reflection", reflection}}),
       data.flag("align_corners")});
}

Lowered convolve_deformed(NodeLowering& node, Data data) {
  if (!data.flag("bilinear_interpolation_pad")) {
    fail(ErrorCode::unsupported, "only the form with bilinear_interpolation_pad is supported");
  }
  const Deformation deformation{node.input(1), optional_input(node, 3), data.integer("deformable_group", 1)};
  return deformable_convolution(node.input(0), node.input(2), {}, dilated_sliding_of(data), data.integer("group", 1),
                                deformation);
}

std::vector<Datum> align_regions(const HostCall& call, Data data) {
  using enum RegionPooling;
  Regions how{.pooling = data.choice<RegionPooling>("mode", {{"avg", mean_of_samples}, {"max", max_of_samples}}),
              .rows = data.integer("pooled_h"),
              .columns = data.integer("pooled_w"),
              .scale = data.number("spatial_scale"),
              .samples = data.integer("sampling_ratio")};
  how.offset = data.choice<double>(
      "aligned_mode", {{"asymmetric", 0}, {"half_pixel_for_nn", -0.5}, {"half_pixel", (how.scale - 1) / 2}});
  if (data.word("aligned_mode", "asymmetric") == "asymmetric") how.least_size = 1;
  const Tensor pooled = pool_regions(call.tensor(0), call.tensor(1), to_vector<int64_t>(call.tensor(2)), how);
  // OpenVINO's search for the largest sample starts from 0.
  return {how.pooling == max_of_samples ? reference::evaluate(relu(weight(pooled))) : pooled};
}

std::vector<Datum> pool_whole_pixels(const HostCall& call, Data data) {
  const Dims bins = call.node.has("output_size") ? data.dims("output_size")
                                                 : Dims{data.integer("pooled_h"), data.integer("pooled_w")};
  require(bins.rank() == 2, "output size {} is not a height and a width", bins);
  const Regions how{data.choice<RegionPooling>("method", {{"max", RegionPooling::max_of_pixels}}), bins[0], bins[1],
                    data.number("spatial_scale")};
  return {pool_regions(call.tensor(0), call.tensor(1), how)};
}

}  // namespace

void add_sampling(OperatorTable& table) {
  table.add("DeformableConvolution", convolve_deformed);
  table.add("GridSample", sample_grid);
  table.add("Interpolate", interpolate);
  table.add("ROIAlign", nullptr, align_regions);
  table.add("ROIPooling", nullptr, pool_whole_pixels);
}

}  // namespace tercel::ir
