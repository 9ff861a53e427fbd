#include "formats/onnx/tensors.h"

#include <cstring>

#include "base/elements.h"
#include "formats/file.h"
#include "formats/onnx/narrow_types.h"
#include "formats/onnx/operators.h"
#include "graph/build.h"
#include "reference/reference.h"

namespace tercel::onnx {
namespace {

struct DataType {
  std::string_view name;
  std::optional<DType> dtype;
};

/// In the order of `TensorProto.DataType`.
constexpr DataType kDataTypes[] = {
    {"undefined"},
    {"float", DType::f32},
    {"uint8", DType::u8},
    {"int8", DType::i8},
    {"uint16", DType::u16},
    {"int16", DType::i16},
    {"int32", DType::i32},
    {"int64", DType::i64},
    {"string"},
    {"bool", DType::boolean},
    {"float16", DType::f16},
    {"double", DType::f64},
    {"uint32", DType::u32},
    {"uint64", DType::u64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::bf16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4"},
    {"int4"},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
    {"float6e2m3"},
    {"float6e3m2"},
};

/// Smaller tensors are copied. The tag and length in front of a larger one take at least `kHeaderBytes`.
constexpr size_t kMinBytesInPlace = 128;
constexpr size_t kHeaderBytes = 3;

Tensor from_list(const TensorProto& proto, const TensorType& type) {
  const std::vector<int64_t> integers = integers_of(proto);
  const size_t count = proto.reals.size() + integers.size();
  const bool has_reals = type.dtype == DType::f32 || type.dtype == DType::f64;
  require(count == type.shape.elements() && (has_reals ? integers.empty() : proto.reals.empty()),
          "it is declared {}, which its {} elements do not match", type, count);
  const Tensor list =
      has_reals ? Tensor::borrow(proto.reals.data(), type.shape) : Tensor::borrow(integers.data(), type.shape);
  const Tensor stored(is_half(type.dtype) ? DType::u16 : type.dtype, type.shape);
  convert_elements(list, stored);
  return {type.dtype, type.shape, stored.buffer()};
}

/// The positions in the flattened tensor, from either form that a sparse tensor's indices have.
std::vector<int64_t> flat_positions(const Tensor& indices, int64_t count, const Shape& shape) {
  const bool is_flat = indices.shape() == Shape{count};
  require(is_flat || indices.shape() == Shape{count, shape.rank()}, "{} values cannot have indices of shape {}", count,
          indices.shape());
  const Shape bounds = is_flat ? Shape{shape.elements()} : shape;
  const std::vector<int64_t> coordinates = to_vector<int64_t>(indices);
  auto coordinate = coordinates.begin();
  std::vector<int64_t> positions(count);
  for (int64_t& position : positions) {
    for (const int64_t bound : bounds) {
      require(*coordinate >= 0 && *coordinate < bound, "index {} lies outside shape {}", *coordinate, shape);
      position = position * bound + *coordinate++;
    }
  }
  return positions;
}

}  // namespace

std::optional<DType> find_dtype(int64_t data_type) {
  return data_type >= 0 && data_type < std::ssize(kDataTypes) ? kDataTypes[data_type].dtype : std::nullopt;
}

std::string type_name(int64_t data_type) {
  const bool is_known = data_type >= 0 && data_type < std::ssize(kDataTypes);
  return is_known ? std::string(kDataTypes[data_type].name) : std::to_string(data_type);
}

DType to_dtype(int64_t data_type) {
  require(data_type > 0, "an element type is missing");
  if (find_narrow_type(data_type)) refuse_narrow(data_type);
  const std::optional<DType> dtype = find_dtype(data_type);
  if (!dtype) fail(ErrorCode::unsupported, "element type {} is not supported", type_name(data_type));
  return *dtype;
}

int64_t data_type_of(DType dtype) { return std::ranges::find(kDataTypes, dtype, &DataType::dtype) - kDataTypes; }

Value TensorReader::read(const TensorProto& proto) {
  const auto make = [&] {
    const Shape shape = to_dims(proto.dims);
    require(std::ranges::all_of(shape, [](int64_t dim) { return dim >= 0; }), "it has the shape {}", shape);
    const NarrowType* narrow = find_narrow_type(proto.data_type);
    if (narrow == nullptr) return weight(decode(proto, {to_dtype(proto.data_type), shape}));
    // Even in a list of integers, each entry is one packed byte.
    return widen(*narrow, weight(decode(proto, {DType::u8, {packed_size(*narrow, shape.elements())}})), shape);
  };
  Value& value = known_[&proto];
  if (!value) value = with_context(make, "tensor '{}'", proto.name);
  return value;
}

// The dense tensor stays lazy, so a small file cannot make loading take much memory.
Value TensorReader::read(const SparseTensorProto& proto) {
  for (const int64_t data_type : {proto.values.data_type, proto.indices.data_type}) {
    if (find_narrow_type(data_type))
      fail(ErrorCode::unsupported, "a sparse tensor of {} is not supported", type_name(data_type));
  }
  const Value values = read(proto.values);
  const Tensor indices = reference::evaluate(read(proto.indices));
  const auto densify = [&] {
    const Shape shape = to_dims(proto.dims);
    const Value zeros = full({shape.elements()}, 0, values.dtype());
    const Value positions = weight(to_tensor(flat_positions(indices, values.elements(), shape)));
    return reshape(Value(Scatter{ScatterKind::replace, 0}, {zeros, positions, values}), shape);
  };
  return with_context(densify, "sparse tensor '{}'", proto.values.name);
}

Tensor TensorReader::decode(const TensorProto& proto, const TensorType& type) {
  if (!proto.is_external && proto.bytes.empty()) return from_list(proto, type);

  const size_t size = type.byte_size();
  require(proto.is_external || proto.bytes.size() == size, "{} needs {} bytes, but it has {}", type, size,
          proto.bytes.size());
  const Buffer bytes = proto.is_external ? external_.read(proto.external_data, size, original_.pieces)
                                         : aligned(proto.bytes, size_of(type.dtype));
  // A file may hold any byte where a boolean must be 0 or 1.
  if (type.dtype == DType::boolean) return converted({DType::u8, type.shape, bytes}, DType::boolean);
  return {type.dtype, type.shape, bytes};
}

Buffer TensorReader::aligned(std::string_view bytes, size_t alignment) {
  const size_t excess = reinterpret_cast<std::uintptr_t>(bytes.data()) % alignment;
  if (bytes.size() < kMinBytesInPlace || excess > kHeaderBytes) return copy_of(std::as_bytes(std::span(bytes)));
  // Sliding the tensor back over its header, which has been parsed, takes no memory and faults in no pages.
  char* start = const_cast<char*>(bytes.data()) - excess;
  Original::Moved& moved = original_.moved[start - as_text(original_.model).data()];
  moved.overwritten.assign(start, excess);
  if (excess != 0) std::memmove(start, bytes.data(), bytes.size());
  return moved.tensor = part_of(original_.model, start, bytes.size());
}

}  // namespace tercel::onnx
