#include "arrays.h"

// NumPy's own API, unlike DLPack and the buffer protocol, can carry bfloat16.
#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <array>
#include <string>
#include <utility>

#include "tercel/error.h"

namespace tercel::python {
namespace {

/// The types that NumPy has built in.
constexpr std::array<std::pair<DType, int>, 12> kTypeNumbers{{
    {DType::f32, NPY_FLOAT32},
    {DType::f16, NPY_FLOAT16},
    {DType::f64, NPY_FLOAT64},
    {DType::u8, NPY_UINT8},
    {DType::u16, NPY_UINT16},
    {DType::u32, NPY_UINT32},
    {DType::u64, NPY_UINT64},
    {DType::i8, NPY_INT8},
    {DType::i16, NPY_INT16},
    {DType::i32, NPY_INT32},
    {DType::i64, NPY_INT64},
    {DType::boolean, NPY_BOOL},
}};

/// Takes a new reference from the C API, where null means that an exception is set.
nb::object checked(void* result) {
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(static_cast<PyObject*>(result));
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

DType element_type(nb::handle array) {
  // `long` and `long long` have different numbers, though both are i64.
  int given = PyArray_TYPE(as_array(array));
  if (given == NPY_LONGLONG) given = NPY_INT64;
  if (given == NPY_ULONGLONG) given = NPY_UINT64;
  for (const auto& [dtype, number] : kTypeNumbers) {
    if (number == given) return dtype;
  }
  const std::string name = nb::str(nb::handle(reinterpret_cast<PyObject*>(PyArray_DESCR(as_array(array))))).c_str();
  if (name == "bfloat16") return DType::bf16;
  throw Error(ErrorCode::invalid_argument, "expected an array of real numbers or booleans, got dtype " + name);
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) nb::raise_python_error();
}

bool is_numpy(nb::handle value) { return PyArray_Check(value.ptr()) != 0; }

nb::object to_numpy(DType dtype) {
  for (const auto& [candidate, number] : kTypeNumbers) {
    if (candidate == dtype) return checked(PyArray_DescrFromType(number));
  }
  return checked(PyArray_DescrFromTypeObject(nb::module_::import_("ml_dtypes").attr("bfloat16").ptr()));
}

nb::object to_numpy(Tensor tensor) {
  auto* dtype = reinterpret_cast<PyArray_Descr*>(to_numpy(tensor.dtype()).release().ptr());
  nb::object array =
      checked(PyArray_NewFromDescr(&PyArray_Type, dtype, tensor.shape().rank(), tensor.shape().begin(), nullptr,
                                   tensor.data(), tensor.data() ? NPY_ARRAY_CARRAY : 0, nullptr));
  if (tensor.data() == nullptr) return array;  // Empty: NumPy has made its own placeholder.

  nb::capsule owner(new Tensor(std::move(tensor)), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) nb::raise_python_error();
  return array;
}

nb::object unwrap_dlpack(nb::handle value) {
  if (is_numpy(value) || nb::hasattr(value, "__array__") || !nb::hasattr(value, "__dlpack__")) return nb::borrow(value);
  return nb::module_::import_("numpy").attr("from_dlpack")(value);
}

ArrayView view_array(nb::handle value) {
  nb::object array = checked(PyArray_FROM_OF(unwrap_dlpack(value).ptr(), NPY_ARRAY_IN_ARRAY | NPY_ARRAY_NOTSWAPPED));
  PyArrayObject* raw = as_array(array);
  const Shape shape(PyArray_DIMS(raw), PyArray_DIMS(raw) + PyArray_NDIM(raw));
  // NumPy calls an empty array aligned wherever it points.
  const Buffer buffer = PyArray_SIZE(raw) == 0 ? Buffer() : Buffer::borrow(PyArray_DATA(raw), PyArray_NBYTES(raw));
  Tensor tensor(element_type(array), shape, buffer);
  return {std::move(array), std::move(tensor)};
}

}  // namespace tercel::python
