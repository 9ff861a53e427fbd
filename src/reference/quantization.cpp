#include "base/elements.h"
#include "reference/kernels.h"
#include "reference/numbers.h"
#include "reference/walk.h"

namespace tercel::reference {
namespace {

/// Calls `body(T{})` with the type of the codes.
template <class Body>
void visit_code(DType dtype, const Body& body) {
  dtype == DType::u8 ? body(std::uint8_t{}) : body(std::int8_t{});
}

/// out = formula(x, scale, zero point).
template <class From, class Scale, class To, class Formula>
void rescale(Tensors in, const Tensor& out, const Formula& formula) {
  const Shape& shape = out.shape();
  for_each_row(shape, {view_of(in[0], shape), view_of(in[1], shape), view_of(in[2], shape), view_of(out)},
               [&](Row row) {
                 const auto x = row.of<const From>(0);
                 const auto scale = row.of<const Scale>(1);
                 const auto zero = row.of<const float>(2);
                 To* result = row.of<To>(3).data;
                 for (int64_t i = 0; i < row.length; ++i) result[i] = formula(x[i], scale[i], zero[i]);
               });
}

}  // namespace

void compute(const Quantize& op, Tensors in, const Tensor& out) {
  visit_code(op.to, [&]<class Code>(Code) {
    rescale<float, float, Code>(in, out, [&](float x, float scale, float zero) {
      const float code = op.shifts_first ? std::rint(x / scale + zero) : std::rint(x / scale) + zero;
      return std::isnan(code) ? kLowest<Code> : convert<Code>(code);
    });
  });
}

void compute(const Dequantize& /*op*/, Tensors in, const Tensor& out) {
  visit_code(in[0].dtype(), [&]<class Code>(Code) {
    const auto formula = []<class T>(Code code, T scale, float zero) {
      return multiply(convert<T>(static_cast<float>(code) - zero), scale);
    };
    out.dtype() == DType::f32 ? rescale<Code, float, float>(in, out, formula)
                              : rescale<Code, std::int32_t, std::int32_t>(in, out, formula);
  });
}

Tensor centered(const Tensor& codes, const Tensor& zero) {
  std::int32_t one = 1;
  Tensor result(DType::i32, codes.shape());
  if (!result.empty()) compute(Dequantize(), std::array{codes, Tensor::borrow(&one, {}), zero}, result);
  return result;
}

void compute(const Lookup& /*op*/, Tensors in, const Tensor& out) {
  const auto* codes = data_as<std::uint8_t>(in[0]);
  std::transform(codes, codes + out.elements(), out.data(), [&](std::uint8_t code) { return in[1].data()[code]; });
}

}  // namespace tercel::reference
