#pragma once

// What all of the `ov_*` functions use: the boundary, and the API's types in Tercel's terms.

#include "ov/ov_c_api.h"
#include "status.h"
#include "tercel/tensor.h"

struct ov_tensor_t {
  tercel::Tensor tensor;
};

namespace tercel::openvino::ov {

/// The body of a C function, and the pointers that it cannot do without. This API tells few failures apart.
template <class Body>
ov_status_e call(std::initializer_list<Required> required, const Body& body,
                 const char* function = __builtin_FUNCTION()) noexcept {
  const Status status = guarded(function, required, body);
  const bool is_told = status == Status::ok || status == Status::request_busy || status <= Status::invalid_c_param;
  return static_cast<ov_status_e>(is_told ? status : Status::general_error);
}

DType to_dtype(ov_element_type_e type);
ov_element_type_e to_element_type(DType dtype);

/// For `ov_shape_free` to release.
ov_shape_t to_ov_shape(const Shape& shape);

}  // namespace tercel::openvino::ov
