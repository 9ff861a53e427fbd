#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tercel/frame.h"

namespace tercel::media {

/// `pnm` has binary grey or RGB samples. `plain_pnm` has bits, or numbers as text.
enum class PictureFormat : std::uint8_t { jpeg, png, webp, heic, avif, jxl, jpeg2000, tiff, bmp, pnm, plain_pnm, pfm };

/// The name for messages, such as "JPEG XL".
std::string_view to_string(PictureFormat format);

/// So many bytes from a file's start tell its format.
inline constexpr int kPictureSignatureBytes = 18;

/// The format of a file that starts with these bytes, if `read_picture` reads it.
std::optional<PictureFormat> picture_format_of(std::span<const std::byte> start);

/// How a picture is stored under some extension.
struct OutputFormat {
  enum class Colors : std::uint8_t { any, grey, rgb };

  const char* extensions;
  PictureFormat format;
  const char* saver = nullptr;  ///< The operation of libvips, if that writes it.
  const char* options = "";
  Colors colors = Colors::any;
  bool has_alpha = false;
  bool has_16_bits = false;
  bool is_lossy = false;
};

/// Null unless `write_picture` writes this extension. It may be in either case, and start with its dot.
const OutputFormat* output_format_for(std::string_view extension);

struct StoredLayout {
  int channels;
  int bits;
};

/// `frame` is grey, RGB or RGBA of 8 or 16 bits, as an encoder is given.
StoredLayout stored_layout_of(const Frame& frame);

}  // namespace tercel::media
