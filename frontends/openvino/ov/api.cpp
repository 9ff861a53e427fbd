#include "ov/api.h"

#include <algorithm>
#include <array>
#include <utility>

#include "release.h"

namespace tercel::openvino::ov {
namespace {

struct ElementType {
  DType dtype;
  std::array<ov_element_type_e, 3> numbers;  ///< In each numbering.
};

constexpr ElementType kElementTypes[] = {
    {DType::boolean, {2, 2, 1}}, {DType::bf16, {3, 3, 2}},  {DType::f16, {4, 4, 3}},    {DType::f32, {5, 5, 4}},
    {DType::f64, {6, 6, 5}},     {DType::i8, {8, 8, 7}},    {DType::i16, {9, 9, 8}},    {DType::i32, {10, 10, 9}},
    {DType::i64, {11, 11, 10}},  {DType::u8, {14, 17, 16}}, {DType::u16, {15, 18, 17}}, {DType::u32, {16, 19, 18}},
    {DType::u64, {17, 20, 19}},
};

ov_element_type_e number_of(const ElementType& type) { return type.numbers.at(type_numbering()); }

void require_dims(std::int64_t rank, const void* dims) {
  require(rank >= 0 && rank <= Shape::kMaxRank && (dims != nullptr || rank == 0), Status::invalid_c_param,
          "a shape needs from 0 to {} dims", Shape::kMaxRank);
}

}  // namespace

DType to_dtype(ov_element_type_e type) {
  const ElementType* found = std::ranges::find(kElementTypes, type, number_of);
  require(found != std::end(kElementTypes), "element type {} is not supported", type);
  return found->dtype;
}

ov_element_type_e to_element_type(DType dtype) {
  return number_of(*std::ranges::find(kElementTypes, dtype, &ElementType::dtype));
}

ov_shape_t to_ov_shape(const Shape& shape) {
  const ov_shape_t result{shape.rank(), new std::int64_t[shape.rank()]};
  std::ranges::copy(shape, result.dims);
  return result;
}

}  // namespace tercel::openvino::ov

using namespace tercel;
using namespace tercel::openvino;
using namespace tercel::openvino::ov;

ov_status_e ov_get_openvino_version(ov_version_t* version) {
  return call({version}, [&] { *version = {build_string(), kDescription}; });
}

void ov_version_free(ov_version_t* version) {
  if (version != nullptr) *version = {};
}

void ov_free(const char* text) { delete[] text; }

ov_status_e ov_shape_free(ov_shape_t* shape) {
  return call({shape}, [&] { delete[] std::exchange(*shape, {}).dims; });
}

ov_status_e ov_shape_to_partial_shape(ov_shape_t shape, ov_partial_shape_t* partial) {
  return call({partial}, [&] {
    require_dims(shape.rank, shape.dims);
    *partial = {{shape.rank, shape.rank}, new ov_dimension_t[shape.rank]};
    for (int axis = 0; axis < shape.rank; ++axis) partial->dims[axis] = {shape.dims[axis], shape.dims[axis]};
  });
}

ov_status_e ov_partial_shape_create(std::int64_t rank, const ov_dimension_t* dims, ov_partial_shape_t* partial) {
  return call({partial}, [&] {
    require_dims(rank, dims);
    *partial = {{rank, rank}, new ov_dimension_t[rank]};
    std::copy_n(dims, rank, partial->dims);
  });
}

void ov_partial_shape_free(ov_partial_shape_t* partial) {
  if (partial != nullptr) delete[] std::exchange(*partial, {}).dims;
}

ov_status_e ov_tensor_create(ov_element_type_e type, ov_shape_t shape, ov_tensor_t** tensor) {
  return call({tensor}, [&] {
    require_dims(shape.rank, shape.dims);
    *tensor = new ov_tensor_t{Tensor(to_dtype(type), {shape.dims, shape.dims + shape.rank})};
  });
}

ov_status_e ov_tensor_data(const ov_tensor_t* tensor, void** data) {
  return call({tensor, data}, [&] { *data = tensor->tensor.data(); });
}

ov_status_e ov_tensor_get_shape(const ov_tensor_t* tensor, ov_shape_t* shape) {
  return call({tensor, shape}, [&] { *shape = to_ov_shape(tensor->tensor.shape()); });
}

void ov_tensor_free(ov_tensor_t* tensor) { delete tensor; }
