// Matrix products and determinants.

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/einsum.h"
#include "lowering/compose/layout.h"

namespace tercel::onnx {
namespace {

using namespace compose;

Value lower_gemm(Node& node) {
  const auto operand = [&](size_t index, std::string_view transposed) {
    const Value x = node.input(index);
    return flag(node, transposed) && x.rank() > 1 ? swap_axes(x, -1, -2) : x;
  };
  const Value weights = operand(1, "transB");
  require(weights.rank() == 2, "expected a matrix, got {}", weights);
  Value product = scaled(numpy_matmul(operand(0, "transA"), weights), node.get<double>("alpha", 1));
  const double beta = node.get<double>("beta", 1);
  if (!node.has_input(2) || beta == 0) return product;
  Value y = product + scaled(node.input(2), beta);
  require(y.shape() == product.shape(), "cannot add {} to {}", node.input(2), product);
  return y;
}

Value lower_grouped_matmul(Node& node) {
  const Value x = node.input(0);
  const Value weights = flag(node, "transB") ? swap_axes(node.input(1), 1, 2) : node.input(1);
  const Value chosen = node.input(2);
  require(x.rank() == 2 && weights.rank() == 3 && chosen.rank() == 2 && chosen.dim(0) == x.dim(0),
          "cannot multiply {} by the groups {} of {}", x, chosen, weights);
  const Shape shape = joined(chosen.shape(), {weights.dim(2)});
  // Copying out the chosen weights pays only if that reads fewer of them than multiplying by all does.
  const Value y =
      chosen.elements() < weights.dim(0)
          ? reshape(matmul(unsqueeze(x, {1, 2}), gather(weights, chosen, 0)), shape)
          : gather_elements(swap_axes(matmul(x, weights), 0, 1), broadcast(unsqueeze(chosen, {2}), shape), 1);
  return node.has_input(3) ? y + gather(node.input(3), chosen, 0) : y;
}

/// By Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(std::span<double> matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix.subspan(index * size, size); };
  double product = 1;
  for (int64_t column = 0; column < size; ++column) {
    int64_t pivot = column;
    for (int64_t i = column + 1; i < size; ++i) {
      if (std::abs(row(i)[column]) > std::abs(row(pivot)[column])) pivot = i;
    }
    if (pivot != column) {
      std::ranges::swap_ranges(row(pivot), row(column));
      product = -product;
    }
    const std::span top = row(column);
    product *= top[column];
    for (int64_t i = column + 1; i < size && top[column] != 0; ++i) {
      const double factor = row(i)[column] / top[column];
      for (int64_t j = column + 1; j < size; ++j) row(i)[j] -= factor * top[j];
    }
  }
  return product;
}

std::vector<Datum> execute_det(const HostCall& call) {
  const Tensor& x = call.tensor(0);
  const Shape& shape = x.shape();
  require(shape.rank() >= 2 && shape[-1] == shape[-2], "expected square matrices, got {}", type_of(x));
  std::vector<double> elements = to_vector<double>(x);
  const Tensor result(DType::f64, subrange(shape, 0, shape.rank() - 2));
  std::span rest(elements);
  for (double& element : result.values<double>()) {
    element = determinant(rest, shape[-1]);
    rest = rest.subspan(shape[-1] * shape[-1]);
  }
  return {converted(result, x.dtype())};
}

}  // namespace

void add_matrices(OperatorTable& table) {
  table.add("Det", {}, execute_det);
  table.add("Einsum", [](Node& node) { return einsum(node.get<std::string>("equation"), node.inputs()); });
  table.add("Gemm", lower_gemm);
  table.add("GroupedMatMul", lower_grouped_matmul);
  table.add("MatMul", [](Node& node) { return numpy_matmul(node.input(0), node.input(1)); });
}

}  // namespace tercel::onnx
