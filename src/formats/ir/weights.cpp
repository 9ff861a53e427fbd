#include "formats/ir/weights.h"

#include "base/elements.h"
#include "base/failure.h"
#include "formats/ir/text.h"
#include "lowering/compose/quantization.h"

namespace tercel::ir {
namespace {

// Shapes, axes and scalars are known by their elements, so that equal ones merge.
constexpr size_t kMaxLiteralBytes = 128;
// Real files read each byte once, or twice where one constant is the start of another.
constexpr int kMaxReadsOfFile = 4;

Value constant(Tensor tensor) {
  return tensor.byte_size() <= kMaxLiteralBytes ? literal(std::move(tensor)) : weight(std::move(tensor));
}

}  // namespace

Value Weights::read(std::string_view element_type, const Shape& shape, int64_t offset, int64_t size) {
  const bool nibbles = element_type == "u4" || element_type == "i4";
  const DType dtype = nibbles ? (element_type == "u4" ? DType::u8 : DType::i8) : parse_dtype(element_type);
  const int64_t needed = nibbles ? ceil_div(shape.elements(), 2) : shape.elements() * size_of(dtype);
  require(size >= needed, "{}{} needs {} bytes, but its size is given as {}", element_type, shape, needed, size);
  const Buffer buffer = needed == 0 ? Buffer() : bytes(offset, needed);
  if (nibbles) {
    return reshape(compose::unpack_fields(constant({DType::u8, {needed}, buffer}), 4, dtype, shape.elements()), shape);
  }
  // Any byte but 0 is true in the file, and only 1 is in a tensor.
  return constant(dtype == DType::boolean ? converted({DType::u8, shape, buffer}, dtype)
                                          : Tensor(dtype, shape, buffer));
}

Buffer Weights::bytes(int64_t offset, int64_t size) {
  require(offset >= 0, "offset {} is negative", offset);
  Buffer& piece = pieces_[{"", static_cast<std::uint64_t>(offset), static_cast<std::uint64_t>(size)}];
  if (piece.empty()) {
    const auto read = [&] { return with_reason(ErrorReason::unreadable_weights, [&] { return fetch(offset, size); }); };
    piece = with_context(read, "{}", path_.empty() ? "the weights" : path_.c_str());
  }
  return piece;
}

Buffer Weights::fetch(std::uint64_t offset, std::uint64_t size) {
  if (!path_.empty() && !file_) file_.emplace(folder_ ? folder_->find(path_.filename()) : path_);
  const std::uint64_t total = file_ ? file_->size() : content_.size();
  require_within(total, offset, size);
  bytes_read_ += size;
  require(bytes_read_ <= kMaxReadsOfFile * total, "constants overlap to more than {} times the file's size",
          kMaxReadsOfFile);
  return file_ ? file_->read(offset, size) : copy_of(content_.subspan(offset, size));
}

}  // namespace tercel::ir
