// Matrix products, and what is built on them.

#include <cmath>

#include "formats/ir/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/einsum.h"
#include "lowering/compose/layout.h"

namespace tercel::ir {
namespace {

using namespace compose;

Lowered multiply_matrices(NodeLowering& node, Data data) {
  const auto operand = [&](size_t index, std::string_view transposed) {
    const Value x = node.input(index);
    return data.flag(transposed) && x.rank() >= 2 ? swap_axes(x, -1, -2) : x;
  };
  return numpy_matmul(operand(0, "transpose_a"), operand(1, "transpose_b"));
}

Lowered attention(NodeLowering& node, Data data) {
  const Value query = node.input(0);
  const Value products = matmul(query, swap_axes(node.input(1), -1, -2));
  Value scores = node.has_input(4) ? products * reshape(node.input(4), {}) : products * (1 / std::sqrt(query.dim(-1)));
  const Value hidden = scalar_like(-kInfinity, scores);
  if (data.flag("causal")) {
    const Value seen = less_equal(positions_along(1, 2, scores.dim(-1)), positions_along(0, 2, scores.dim(-2)));
    scores = select(seen, scores, hidden);
  } else if (node.has_input(3) && node.input(3).rank() > 0) {  // A scalar only holds the place before the scale.
    const Value mask = node.input(3);
    scores = mask.dtype() == DType::boolean ? select(mask, scores, hidden) : scores + mask;
  }
  if (!node.has_input(5)) return matmul(softmax(scores, -1), node.input(2));
  // A sink draws attention as a key would, but has no value.
  const Value sinks = broadcast(node.input(5), with_dim(scores.shape(), -1, 1));
  return matmul(slice(softmax(concat({scores, sinks}, -1), -1), -1, 0, scores.dim(-1)), node.input(2));
}

}  // namespace

void add_linear(OperatorTable& table) {
  table.add("Einsum", [](NodeLowering& node, Data) -> Lowered {
    return einsum(node.get<std::string>("equation"), node.inputs());
  });
  table.add("MatMul", multiply_matrices);
  table.add("ScaledDotProductAttention", attention);
}

}  // namespace tercel::ir
