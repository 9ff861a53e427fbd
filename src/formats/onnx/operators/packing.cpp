// Pack and Unpack. Codes are the digits of a group, and the groups' bits are the digits of a word.

#include <bit>

#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::onnx {
namespace {

using namespace compose;

/// Numbers of `count` digits, the least significant first, along the last axis of an i64 tensor.
struct Digits {
  int64_t radix = 2;
  int64_t count = 1;

  Value place_values() const {
    return binary(BinaryKind::pow, scalar(static_cast<double>(radix), DType::i64), iota(count));
  }

  /// The bits that one such number takes.
  Digits in_binary() const {
    int64_t numbers = 1;
    for (int64_t digit = 0; digit < count; ++digit) {
      require(!__builtin_mul_overflow(numbers, radix, &numbers), "{} digits of radix {} are too many", count, radix);
    }
    return {2, static_cast<int64_t>(std::bit_width<std::uint64_t>(numbers - 1))};
  }

  /// The last number is filled up with zeros.
  Value join(const Value& digits) const {
    const int64_t numbers = ceil_div(digits.dim(-1), count);
    const Value whole = pad_axis(digits, -1, 0, numbers * count - digits.dim(-1));
    const Shape shape = with_dim(digits.shape(), -1, numbers);
    return reshape(sum(reshape(whole, joined(shape, {count})) * place_values(), {-1}), shape);
  }

  Value split(const Value& numbers) const {
    const Value digits = binary(BinaryKind::mod, unsqueeze(numbers, {-1}) / place_values(),
                                scalar_like(static_cast<double>(radix), numbers));
    return reshape(digits, with_dim(numbers.shape(), -1, Shape{numbers.dim(-1), count}.elements()));
  }
};

Digits digit_groups_of(Node& node) {
  require(node.has("bits") != node.has("radix"), "expected either bits or a radix");
  if (node.has("bits")) {
    const int64_t bits = node.get<int64_t>("bits");
    require(bits >= 1 && bits <= 8, "a code cannot have {} bits", bits);
    return {int64_t{1} << bits, 1};
  }
  const Digits groups{node.get<int64_t>("radix"), node.get<int64_t>("group_size")};
  require(groups.radix >= 2 && groups.radix <= 256 && groups.count >= 1, "a group cannot have {} codes of radix {}",
          groups.count, groups.radix);
  return groups;
}

Digits words_of(DType dtype) {
  require(dtype == DType::u8 || dtype == DType::u32, "codes cannot be packed in {}", dtype);
  return {2, static_cast<int64_t>(8 * size_of(dtype))};
}

int64_t packed_axis_of(Node& node) { return node.get<int64_t>("axis", -1); }

Value rows_of(Node& node) { return cast(move_axis(node.input(0), packed_axis_of(node), -1), DType::i64); }

Value lower_pack(Node& node) {
  const DType dtype = node.has("output_type") ? to_dtype(node.get<int64_t>("output_type")) : DType::u8;
  const Digits groups = digit_groups_of(node);
  const Digits bits = groups.in_binary();
  const Value words = words_of(dtype).join(bits.split(groups.join(rows_of(node))));
  return move_axis(cast(words, dtype), -1, packed_axis_of(node));
}

Value lower_unpack(Node& node) {
  const Digits groups = digit_groups_of(node);
  const Digits bits = groups.in_binary();
  const Value codes = groups.split(bits.join(words_of(node.exact_input(0).dtype()).split(rows_of(node))));
  return move_axis(cast(slice(codes, -1, 0, node.integer(1)), DType::u8), -1, packed_axis_of(node));
}

}  // namespace

void add_packing(OperatorTable& table) {
  table.add("Pack", lower_pack);
  table.add("Unpack", lower_unpack);
}

}  // namespace tercel::onnx
