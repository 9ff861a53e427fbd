#pragma once

// What all of the `ie_*` functions use: the boundary, and the API's types in Tercel's terms.

#include <optional>
#include <utility>

#include "c_api/ie_c_api.h"
#include "status.h"
#include "tercel/dtype.h"
#include "tercel/shape.h"

namespace tercel::openvino::ie {

/// The body of a C function, and the pointers that it cannot do without.
template <class Body>
IEStatusCode call(std::initializer_list<Required> required, const Body& body,
                  const char* function = __builtin_FUNCTION()) noexcept {
  const Status status = guarded(function, required, body);
  return status == Status::invalid_c_param ? GENERAL_ERROR : static_cast<IEStatusCode>(status);
}

template <class Handle>
void free_handle(Handle** handle) {
  if (handle == nullptr) return;
  delete *handle;  // First, since a request's callback may still be reading the variable.
  *handle = nullptr;
}

/// Frees a result that is still being filled in, unless it has been handed over and emptied.
template <class Result>
struct Cleanup : std::unique_ptr<Result, void (*)(Result*)> {
  Cleanup(Result* result, void (*free)(Result*)) : std::unique_ptr<Result, void (*)(Result*)>(result, free) {}
};

Shape to_shape(const dimensions_t& dims);
dimensions_t to_dimensions(const Shape& shape);

struct Precision {
  precision_e value;
  const char* name;
  int bits = 0;
  std::optional<DType> dtype;
};

/// Throws for a number that is not in the enum.
const Precision& find_precision(precision_e precision);

/// Throws unless a tensor of this rank can have the layout.
void require_layout(layout_e layout, int rank);

/// `MIXED` for a type that the API has no name for.
precision_e precision_of(DType dtype);

layout_e default_layout(int rank);

/// The axes from outermost in memory to innermost; empty if that is the order of the dims.
Shape memory_order(layout_e layout, int rank);

/// Puts text in `param`, for `ie_param_free` to release.
void set_text(ie_param_t& param, std::string_view text);

/// Puts up to three numbers in `param`.
void set_numbers(ie_param_t& param, std::initializer_list<int> numbers);

}  // namespace tercel::openvino::ie
