// Operators that read an image at places that are themselves data.

#include "lowering/compose/sampling.h"

#include "base/elements.h"
#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/regions.h"

namespace tercel::onnx {
namespace {

using namespace compose;

Value lower_grid_sample(Node& node) {
  const auto interpolation = choice<Interpolation>(node, "mode",
                                                   {{"linear", Interpolation::linear},
                                                    {"bilinear", Interpolation::linear},
                                                    {"nearest", Interpolation::nearest},
                                                    {"cubic", Interpolation::cubic},
                                                    {"bicubic", Interpolation::cubic}});
  const auto outside =
      choice<Outside>(node, "padding_mode",
                      {{"zeros", Outside::zeros}, {"border", Outside::border}, {"reflection", Outside::reflection}});
  return grid_sample(node.input(0), node.input(1), {interpolation, outside, flag(node, "align_corners")});
}

Value lower_affine_grid(Node& node) {
  const Shape shape = to_dims(node.integers(1));
  require(shape.rank() >= 3, "{} is not the shape of a batch of images", shape);
  return affine_grid(node.input(0), subrange(shape, 2, shape.rank()), flag(node, "align_corners"));
}

Value lower_deform_conv(Node& node) {
  return deformable_convolution(node.input(0), node.input(1), optional_input(node, 3), sliding_of(node),
                                node.get<int64_t>("group", 1),
                                {node.input(2), optional_input(node, 4), node.get<int64_t>("offset_group", 1)});
}

Regions regions_of(const SourceNode& node) {
  // The attribute came in with operator set 16, and changed the default.
  const bool half_pixel = node.version >= 16 && choice<bool>(node, "coordinate_transformation_mode",
                                                             {{"half_pixel", true}, {"output_half_pixel", false}});
  return {
      .pooling = choice<RegionPooling>(node, "mode",
                                       {{"avg", RegionPooling::mean_of_samples}, {"max", RegionPooling::max_of_terms}}),
      .rows = node.get<int64_t>("output_height", 1),
      .columns = node.get<int64_t>("output_width", 1),
      .scale = node.get<double>("spatial_scale", 1),
      .offset = half_pixel ? -0.5 : 0,
      .least_size = half_pixel ? 0.0 : 1.0,
      .samples = node.get<int64_t>("sampling_ratio", 0),
  };
}

Value lower_roi_align(Node& node) {
  const Regions how = regions_of(node.source());
  if (!has_fixed_samples(node.input(0), node.input(1), node.input(2), how)) throw DependsOnData();
  return align_regions(node.input(0), node.input(1), node.input(2), how);
}

std::vector<Datum> execute_roi_align(const HostCall& call) {
  return {pool_regions(call.tensor(0), call.tensor(1), to_vector<int64_t>(call.tensor(2)), regions_of(call.node))};
}

std::vector<Datum> execute_max_roi_pool(const HostCall& call) {
  const auto& bins = call.node.get<Integers>("pooled_shape");
  require(bins.size() == 2, "pooled_shape is not a height and a width");
  const Regions how{RegionPooling::max_of_pixels, bins[0], bins[1], call.node.get<double>("spatial_scale", 1)};
  return {pool_regions(call.tensor(0), call.tensor(1), how)};
}

}  // namespace

void add_sampling(OperatorTable& table) {
  table.add("AffineGrid", lower_affine_grid);
  table.add("DeformConv", lower_deform_conv);
  table.add("GridSample", lower_grid_sample);
  table.add("MaxRoiPool", {}, execute_max_roi_pool);
  table.add("RoiAlign", lower_roi_align, execute_roi_align);
}

}  // namespace tercel::onnx
