// The names under which MMDeploy exports what later became GridSample and DeformConv.

#include <array>

#include "formats/onnx/operators/delegate.h"
#include "formats/onnx/operators/families.h"

namespace tercel::onnx {
namespace {

/// Modes are numbered as in PyTorch.
Value lower_grid_sampler(Node& node) {
  const auto named = [&](std::string_view attribute, const std::array<const char*, 3>& names) {
    const int64_t number = node.get<int64_t>(attribute, 0);
    require(number >= 0 && number < std::ssize(names), "attribute '{}' has the unknown value {}", attribute, number);
    return std::string(names[number]);
  };
  return delegate(node, "GridSample", node.inputs(),
                  {{"mode", named("interpolation_mode", {"linear", "nearest", "cubic"})},
                   {"padding_mode", named("padding_mode", {"zeros", "border", "reflection"})},
                   {"align_corners", node.get<int64_t>("align_corners", 0)}});
}

Value mmcv_deform_conv(Node& node, const Value& weights, const Value& bias, const Value& mask) {
  // One number for each axis, or top, bottom, left and right.
  const auto padding = node.get<Integers>("padding", {0, 0});
  require(padding.size() == 2 || padding.size() == 4, "expected a padding of two or four numbers, got {}",
          padding.size());
  const Integers pads = padding.size() == 2 ? Integers{padding[0], padding[1], padding[0], padding[1]}
                                            : Integers{padding[0], padding[2], padding[1], padding[3]};
  return delegate(node, "DeformConv", {node.input(0), weights, node.input(1), bias, mask},
                  {{"strides", node.get<Integers>("stride", {1, 1})},
                   {"dilations", node.get<Integers>("dilation", {1, 1})},
                   {"pads", pads},
                   {"group", node.get<int64_t>("groups", 1)},
                   {"offset_group", node.get<int64_t>("deform_groups", 1)}});
}

}  // namespace

void add_mmdeploy(OperatorTable& table) {
  table.add("mmdeploy.MMCVDeformConv2d", [](Node& node) { return mmcv_deform_conv(node, node.input(2), {}, {}); });
  table.add("mmdeploy.MMCVModulatedDeformConv2d",
            [](Node& node) { return mmcv_deform_conv(node, node.input(3), optional_input(node, 4), node.input(2)); });
  table.add("mmdeploy.grid_sampler", lower_grid_sampler);
}

}  // namespace tercel::onnx
