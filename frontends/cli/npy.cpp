#include "npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "failure.h"
#include "files.h"
#include "text.h"

namespace tercel::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMaxHeaderBytes = 1 << 20;
constexpr std::size_t kHeaderAlignment = 64;

constexpr std::array<std::pair<std::string_view, DType>, 13> kTypeCodes{{
    {"b1", DType::boolean},
    {"u1", DType::u8},
    {"u2", DType::u16},
    {"u4", DType::u32},
    {"u8", DType::u64},
    {"i1", DType::i8},
    {"i2", DType::i16},
    {"i4", DType::i32},
    {"i8", DType::i64},
    {"f2", DType::f16},
    {"V2", DType::bf16},
    {"f4", DType::f32},
    {"f8", DType::f64},
}};

struct Header {
  DType dtype = DType::f32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

std::string read_exactly(InputFile& file, std::size_t count) {
  std::string bytes = file.read(count);
  if (bytes.size() < count) fail("the file is cut off in its header");
  return bytes;
}

/// The header's text, a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }.
std::string read_header_text(InputFile& file) {
  const std::string magic = file.read(kMagic.size());
  if (magic.empty()) fail("the file is empty");
  if (magic != kMagic) fail("not a NumPy .npy file");

  const int version = static_cast<unsigned char>(read_exactly(file, 2)[0]);
  if (version < 1 || version > 3) fail("unknown .npy version {}", version);
  const std::string size_bytes = read_exactly(file, version == 1 ? 2 : 4);
  std::size_t size = 0;
  std::copy(size_bytes.begin(), size_bytes.end(), reinterpret_cast<char*>(&size));
  if (size > kMaxHeaderBytes) fail("the .npy header is damaged: it claims {} bytes", size);

  std::string text = read_exactly(file, size);
  std::ranges::replace(text, '"', '\'');
  return text;
}

/// The header from the start of `key`'s value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(fmt::format("'{}'", key)));
  if (colon == std::string_view::npos) fail("the .npy header is damaged: it has no '{}'", key);
  return trim(header.substr(colon + 1));
}

Shape parse_shape(std::string_view value) {
  const std::size_t end = value.find(')');
  if (!value.starts_with('(') || end == std::string_view::npos) fail("the .npy header is damaged: bad shape");
  std::vector<std::string_view> sizes = split(value.substr(1, end - 1), ',');
  if (sizes.back().empty()) sizes.pop_back();
  Shape shape;
  for (const std::string_view text : sizes) {
    const auto size = parse_number<std::int64_t>(text);
    if (!size || *size < 0) fail("the .npy header is damaged: bad size '{}'", printable(text));
    shape.push_back(*size);
  }
  return shape;
}

Header parse_header(std::string_view text) {
  const std::string_view type = value_of(text, "descr");
  if (type.size() < 2 || type[0] != '\'') fail("expected an array of real numbers or booleans, got one of records");
  const std::string_view code = type.substr(2, type.find('\'', 2) - 2);
  const auto* known = std::ranges::find(kTypeCodes, code, [](const auto& entry) { return entry.first; });
  if (known == kTypeCodes.end()) fail("expected an array of real numbers or booleans, got type '{}'", printable(code));
  return {.dtype = known->second,
          .big_endian = type[1] == '>',
          .fortran_order = value_of(text, "fortran_order").starts_with("True"),
          .shape = parse_shape(value_of(text, "shape"))};
}

void swap_bytes(const Tensor& tensor) {
  const std::size_t size = size_of(tensor.dtype());
  const std::byte* end = tensor.data() + tensor.byte_size();
  for (std::byte* element = tensor.data(); element != end; element += size) std::reverse(element, element + size);
}

/// Reorders elements that were stored with the first axis varying fastest.
Tensor to_row_major(const Tensor& stored) {
  const Shape& shape = stored.shape();
  const std::size_t size = size_of(stored.dtype());
  const std::int64_t count = stored.elements();
  Tensor result(stored.dtype(), shape);
  for (std::int64_t from = 0; from < count; ++from) {
    std::int64_t to = 0;
    std::int64_t rest = from;
    for (const std::int64_t dim : shape) {
      to = to * dim + rest % dim;
      rest /= dim;
    }
    std::copy_n(stored.data() + from * size, size, result.data() + to * size);
  }
  return result;
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path) {
  return with_context(path.string(), [&] {
    InputFile file(path);
    const Header header = parse_header(read_header_text(file));
    Tensor tensor(header.dtype, header.shape);
    const std::size_t got = file.read({tensor.data(), tensor.byte_size()});
    if (got < tensor.byte_size()) {
      fail("the file is cut off: {} needs {} bytes, but there are {}", describe(tensor), tensor.byte_size(), got);
    }
    // A file may hold any byte where a boolean must be 0 or 1, and NumPy takes all but 0 for true.
    if (header.dtype == DType::boolean) {
      for (std::byte& flag : std::span(tensor.data(), tensor.byte_size())) flag = std::min(flag, std::byte{1});
    }
    if (header.big_endian) swap_bytes(tensor);
    return header.fortran_order ? to_row_major(tensor) : tensor;
  });
}

void write_npy(const Tensor& tensor, PendingFile& file) {
  const auto* type = std::ranges::find(kTypeCodes, tensor.dtype(), [](const auto& entry) { return entry.second; });
  std::string sizes;
  for (const std::int64_t dim : tensor.shape()) sizes += fmt::format("{},", dim);
  std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({})}}", type->first, sizes);

  std::string header = std::string(kMagic) + '\1' + '\0';
  const std::size_t unpadded = header.size() + 2 + text.size() + 1;
  text.append(-unpadded % kHeaderAlignment, ' ') += '\n';
  header += {static_cast<char>(text.size() & 0xff), static_cast<char>(text.size() >> 8)};
  header += text;
  file.write({std::as_bytes(std::span(header)), {tensor.data(), tensor.byte_size()}});
}

}  // namespace tercel::cli
