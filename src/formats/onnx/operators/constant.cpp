#include "base/elements.h"
#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"

namespace tercel::onnx {
namespace {

Value constant(Node& node) {
  if (node.has("value")) return node.get<Value>("value");
  if (node.has("sparse_value")) return node.get<Value>("sparse_value");
  if (node.has("value_int")) return literal(to_tensor<int64_t>({node.get<int64_t>("value_int")}, {}));
  if (node.has("value_ints")) return integers(node.get<Integers>("value_ints"));
  if (node.has("value_float")) return scalar(node.get<double>("value_float"), DType::f32);
  if (node.has("value_string") || node.has("value_strings")) fail(ErrorCode::unsupported, "strings are not supported");
  require(node.has("value_floats"), "the constant has no value");
  return literal(converted(to_tensor(node.get<std::vector<double>>("value_floats")), DType::f32));
}

}  // namespace

void add_constant(OperatorTable& table) { table.add("Constant", constant); }

}  // namespace tercel::onnx
