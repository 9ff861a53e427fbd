#pragma once

#include <cstdint>
#include <string_view>

namespace tercel {

/// The CRC-32 of zlib and PNG. `so_far` is that of the bytes which came before these.
std::uint32_t crc32(std::string_view bytes, std::uint32_t so_far = 0);

}  // namespace tercel
