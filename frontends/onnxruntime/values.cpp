#include "values.h"

#include "api.h"
#include "tercel/network.h"

namespace tercel::ort {
namespace {

/// In the order of `DType`.
constexpr std::array kElementTypes{9, 2, 4, 12, 13, 3, 5, 6, 7, 10, 16, 1, 11};
constexpr int kOnnxTypeTensor = 1;

std::string describe(const Tensor& tensor) { return tercel::describe({{}, tensor.dtype(), tensor.shape()}); }

void* element_at(const Tensor& tensor, std::span<const int64_t> place) {
  const Shape& shape = tensor.shape();
  require_argument(
      std::ranges::equal(place, shape, [](int64_t index, int64_t size) { return index >= 0 && index < size; }),
      "the location is outside {}", describe(tensor));
  int64_t offset = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) offset = offset * shape[axis] + place[axis];
  return tensor.data() + offset * size_of(tensor.dtype());
}

void serve_tensors(Api& api) {
  using enum Slot;
  api.serve(CreateTensorAsOrtValue,
            [](Allocator& allocator, const int64_t* dims, size_t rank, ElementType type, Value*& out) {
              out = new Value(allocate_value(allocator, to_dtype(type), to_shape(dims, rank)));
            });
  api.serve(CreateTensorWithDataAsOrtValue, [](const MemoryInfo& memory, void* data, size_t size, const int64_t* dims,
                                               size_t rank, ElementType type, Value*& out) {
    out = new Value{Tensor(to_dtype(type), to_shape(dims, rank), Buffer::borrow(data, size, {}, memory.location())),
                    memory};
  });
  api.serve_release<Value>(ReleaseValue);
  for (const Slot slot : {IsTensor, HasValue}) api.serve(slot, [](const Value&, int& out) { out = 1; });
  api.serve(GetValueType, [](const Value&, int& out) { out = kOnnxTypeTensor; });
  api.serve(IsSparseTensor, [](const Value&, int& out) { out = 0; });
  for (const Slot slot : {GetTensorMutableData, GetTensorData}) {
    api.serve(slot, [](const Value& value, void*& out) { out = value.tensor.data(); });
  }
  api.serve(GetTensorSizeInBytes, [](const Value& value, size_t& out) { out = value.tensor.byte_size(); });
  api.serve(GetTensorMemoryInfo, [](const Value& value, const MemoryInfo*& out) { out = &value.memory; });
  api.serve(TensorAt, [](const Value& value, const int64_t* place, size_t rank, void*& out) {
    out = element_at(value.tensor, array_at(place, rank));
  });
  for (const Slot slot : {GetTensorTypeAndShape, GetTypeInfo}) {
    api.serve(slot, [](const Value& value, TensorInfo*& out) {
      out = new TensorInfo(info_of(value.tensor.dtype(), value.tensor.shape()));
    });
  }
}

void serve_infos(Api& api) {
  using enum Slot;
  api.serve(CreateTensorTypeAndShapeInfo, [](TensorInfo*& out) { out = new TensorInfo; });
  api.serve_release<TensorInfo>(ReleaseTensorTypeAndShapeInfo);
  api.serve_release<TensorInfo>(ReleaseTypeInfo);
  api.serve(CastTypeInfoToTensorInfo, [](const TensorInfo& info, const TensorInfo*& out) { out = &info; });
  api.serve(GetOnnxTypeFromTypeInfo, [](const TensorInfo&, int& out) { out = kOnnxTypeTensor; });
  api.serve(SetTensorElementType, [](TensorInfo& info, ElementType type) { info.type = type; });
  api.serve(GetTensorElementType, [](const TensorInfo& info, ElementType& out) { out = info.type; });
  api.serve_plain(
      TensorTypeAndShape_HasShape, +[](const TensorInfo* info) { return info != nullptr && info->has_shape; });
  api.serve(SetDimensions, [](TensorInfo& info, const int64_t* dims, size_t rank) {
    const std::span given = array_at(dims, rank);
    info.dims.assign(given.begin(), given.end());
    info.has_shape = true;
  });
  api.serve(GetDimensionsCount, [](const TensorInfo& info, size_t& out) { out = info.dims.size(); });
  api.serve(GetDimensions, [](const TensorInfo& info, int64_t* dims, size_t room) {
    const std::span out = array_at(dims, std::min(room, info.dims.size()));
    std::copy_n(info.dims.begin(), out.size(), out.begin());
  });
  api.serve(SetSymbolicDimensions, [](TensorInfo& info, const char* const* symbols, size_t count) {
    info.symbols.clear();
    for (const char* symbol : array_at(symbols, count)) info.symbols.emplace_back(symbol != nullptr ? symbol : "");
  });
  api.serve(GetSymbolicDimensions, [](const TensorInfo& info, const char** symbols, size_t room) {
    const std::span out = array_at(symbols, std::min(room, info.dims.size()));
    for (size_t axis = 0; axis < out.size(); ++axis)
      out[axis] = axis < info.symbols.size() ? info.symbols[axis].c_str() : "";
  });
  api.serve(GetTensorShapeElementCount, [](const TensorInfo& info, size_t& out) {
    const bool is_open = std::ranges::any_of(info.dims, [](int64_t dim) { return dim < 0; });
    require(!is_open, Code::fail, "a shape with a symbolic size has no number of elements");
    out = Shape(info.dims.begin(), info.dims.end()).elements();
  });
}

}  // namespace

ElementType to_element_type(DType dtype) { return ElementType{kElementTypes[static_cast<size_t>(dtype)]}; }

DType to_dtype(ElementType type) {
  const auto* found = std::ranges::find(kElementTypes, static_cast<int>(type));
  require(found != kElementTypes.end(), Code::not_implemented, "Tercel has no tensors of element type {}",
          static_cast<int>(type));
  return static_cast<DType>(found - kElementTypes.begin());
}

TensorInfo info_of(DType dtype, const Shape& shape) {
  return {.type = to_element_type(dtype), .dims = {shape.begin(), shape.end()}, .has_shape = true};
}

TensorInfo info_of(const DeclaredTensor& declared) {
  const Shape shape = declared.shape.value_or(Shape());
  return {.type = declared.dtype ? to_element_type(*declared.dtype) : ElementType::undefined,
          .dims = {shape.begin(), shape.end()},
          .symbols = declared.symbols,
          .has_shape = declared.shape.has_value()};
}

Value value_of(const Tensor& tensor) {
  const Location where = tensor.buffer().location();
  return {tensor, {.id = where.index, .is_cuda = where.kind == Location::Kind::cuda}};
}

Shape to_shape(const int64_t* dims, size_t rank) {
  const std::span given = array_at(dims, rank);
  const Shape shape(given.begin(), given.end());
  require_argument(std::ranges::all_of(shape, [](int64_t dim) { return dim >= 0; }),
                   "a tensor cannot have the shape {}", to_string(shape));
  return shape;
}

Value allocate_value(Allocator& allocator, DType dtype, const Shape& shape) {
  require_argument(shape.elements() <= PTRDIFF_MAX / size_of(dtype), "a tensor of shape {} is too large",
                   to_string(shape));
  const size_t size = shape.elements() * size_of(dtype);
  std::shared_ptr<std::byte[]> owner;
  if (size > 0) owner = allocate<std::byte>(allocator, size);
  const MemoryInfo* memory = allocator.info != nullptr ? allocator.info(&allocator) : nullptr;
  return {Tensor(dtype, shape, Buffer::borrow(owner.get(), size, owner)), memory != nullptr ? *memory : MemoryInfo()};
}

void deliver(const Tensor& result, const Tensor& supplied) {
  require(result.dtype() == supplied.dtype() && result.shape() == supplied.shape(), Code::runtime_exception,
          "an output is {}, but the tensor supplied for it is {}", describe(result), describe(supplied));
  if (result.data() == supplied.data()) return;
  require(supplied.buffer().location() == Location(), Code::not_implemented,
          "a result cannot be copied into a tensor on a GPU");
  std::copy_n(result.data(), result.byte_size(), supplied.data());
}

void serve_values(Api& api) {
  serve_tensors(api);
  serve_infos(api);
}

}  // namespace tercel::ort
