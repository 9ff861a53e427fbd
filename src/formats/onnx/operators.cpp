#include "formats/onnx/operators.h"

#include "formats/onnx/operators/families.h"

namespace tercel::onnx {

const OperatorTable& operators() {
  static const OperatorTable all = [] {
    OperatorTable table;
    add_elementwise(table);
    add_layers(table);
    add_reductions(table);
    add_resize(table);
    add_shapes(table);
    return table;
  }();
  return all;
}

}  // namespace tercel::onnx
