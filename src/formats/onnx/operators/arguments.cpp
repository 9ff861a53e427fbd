#include "formats/onnx/operators/arguments.h"

namespace tercel::onnx {

Dims dims(Node& node, std::string_view attribute) {
  return node.has(attribute) ? to_dims(node.get<Integers>(attribute)) : Dims();
}

Integers attribute_or_input(Node& node, std::string_view attribute, size_t index) {
  return node.has_input(index) ? node.integers(index) : node.get<Integers>(attribute, {});
}

compose::Sliding sliding_of(Node& node) {
  using compose::AutoPad;
  compose::Sliding sliding{dims(node, "kernel_shape"), dims(node, "strides"), dims(node, "dilations")};
  sliding.auto_pad = choice<AutoPad>(node, "auto_pad",
                                     {{"NOTSET", AutoPad::none},
                                      {"", AutoPad::none},
                                      {"VALID", AutoPad::none},
                                      {"SAME_UPPER", AutoPad::same_upper},
                                      {"SAME_LOWER", AutoPad::same_lower}});
  if (sliding.auto_pad == AutoPad::none && node.get<std::string>("auto_pad", {}) != "VALID") {
    const Dims pads = dims(node, "pads");
    require(pads.rank() % 2 == 0, "pads {} are not pairs", pads);
    sliding.before = subrange(pads, 0, pads.rank() / 2);
    sliding.after = subrange(pads, pads.rank() / 2, pads.rank());
  }
  if (flag(node, "ceil_mode")) sliding.overhang = compose::Overhang::keep_if_it_starts_inside;
  return sliding;
}

compose::Sliding pooling_of(Node& node) {
  compose::Sliding sliding = sliding_of(node);
  sliding.sizes = to_dims(node.get<Integers>("kernel_shape"));
  return sliding;
}

}  // namespace tercel::onnx
