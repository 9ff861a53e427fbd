#include "base/elements.h"

#include <cstring>

namespace tercel {

void convert_elements(const Tensor& from, const Tensor& to) {
  visit_dtype(from.dtype(), [&]<class From>(std::type_identity<From>) {
    const std::span<const From> source = from.values<const From>();
    visit_dtype(to.dtype(), [&]<class To>(std::type_identity<To>) {
      To* target = to.values<To>().data();
      for (const From value : source) *target++ = convert<To>(value);
    });
  });
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result(dtype, tensor.shape());
  convert_elements(tensor, result);
  return result;
}

bool identical(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.empty() || std::memcmp(a.data(), b.data(), a.byte_size()) == 0);
}

}  // namespace tercel
