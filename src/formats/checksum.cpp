#include "formats/checksum.h"

#include <array>

namespace tercel {
namespace {

constexpr int kStride = 16;

/// Table k has what each byte contributes once k more have followed it, so that a stride's look-ups are independent.
constexpr auto kTables = [] {
  std::array<std::array<std::uint32_t, 256>, kStride> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ ((remainder & 1) * 0xEDB88320);
      table[byte] = remainder;
    }
  }
  return tables;
}();

}  // namespace

std::uint32_t crc32(std::string_view bytes, std::uint32_t so_far) {
  std::uint32_t remainder = ~so_far;
  for (; bytes.size() >= kStride; bytes.remove_prefix(kStride)) {
    std::uint32_t next = 0;
#pragma GCC unroll 16
    for (int at = 0; at < kStride; ++at) {
      const std::uint32_t carried = at < 4 ? remainder >> (8 * at) : 0;
      next ^= kTables[kStride - 1 - at][static_cast<std::uint8_t>(bytes[at] ^ carried)];
    }
    remainder = next;
  }
  for (const char byte : bytes) remainder = (remainder >> 8) ^ kTables[0][static_cast<std::uint8_t>(byte ^ remainder)];
  return ~remainder;
}

}  // namespace tercel
