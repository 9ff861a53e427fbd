#include "base/elements.h"
#include "reference/kernels.h"
#include "reference/reference.h"

namespace tercel::reference {
namespace {

template <class... Kinds>
bool is_one_of(const Op& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}

bool takes_halves(const Op& op) {
  return is_one_of<Literal, Select, Cast, Bitcast, Reshape, Transpose, Slice, Broadcast, Concat, Pad, Gather,
                   GatherElements, Custom>(op);
}

bool has_halves(const Tensor& tensor) { return is_half(tensor.dtype()); }

void dispatch(const Op& op, Tensors operands, const Tensor& result) {
  std::visit([&](const auto& held) { compute(held, operands, result); }, op);
}

void compute_in_f32(const Op& op, Tensors operands, const Tensor& result) {
  std::vector<Tensor> widened;
  for (const Tensor& x : operands) widened.push_back(has_halves(x) ? converted(x, DType::f32) : x);
  const Tensor wide_result = has_halves(result) ? Tensor(DType::f32, result.shape()) : result;
  dispatch(op, widened, wide_result);
  if (has_halves(result)) convert_elements(wide_result, result);
}

}  // namespace

void run(const Op& op, std::span<const Tensor> operands, const Tensor& result) {
  if (result.empty()) return;
  if (std::any_of(operands.begin(), operands.end(), has_halves) && !takes_halves(op)) {
    compute_in_f32(op, operands, result);
  } else {
    dispatch(op, operands, result);
  }
}

}  // namespace tercel::reference
