#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace tercel::pictures {

/// `pnm` has binary grey or RGB samples. `plain_pnm` has bits, or numbers as text.
enum class PictureFormat : std::uint8_t { jpeg, png, webp, heic, avif, jxl, jpeg2000, tiff, bmp, pnm, plain_pnm, pfm };

/// The name for messages, such as "JPEG XL".
std::string_view to_string(PictureFormat format);

/// So many bytes from a file's start tell its format.
inline constexpr int kPictureSignatureBytes = 18;

/// The format of a file that starts with these bytes, if it is a picture.
std::optional<PictureFormat> picture_format_of(std::span<const std::byte> start);

}  // namespace tercel::pictures
