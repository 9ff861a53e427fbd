#include "pictures/output_formats.h"

#include <algorithm>
#include <array>
#include <string>

#include "support/text.h"

namespace tercel::pictures {
namespace {

using Colors = OutputFormat::Colors;

constexpr auto kOutputFormats = std::to_array<OutputFormat>({
    {.extensions = "png", .format = PictureFormat::png, .has_alpha = true, .has_16_bits = true},
    {.extensions = "jpg,jpeg,jpe,jfif,mpo", .format = PictureFormat::jpeg, .is_lossy = true},
    {.extensions = "webp",
     .format = PictureFormat::webp,
     .saver = "webpsave_target",
     .has_alpha = true,
     .is_lossy = true},
    {.extensions = "tif,tiff",
     .format = PictureFormat::tiff,
     .saver = "tiffsave_target",
     .options = "compression=deflate",
     .has_alpha = true,
     .has_16_bits = true},
    {.extensions = "heic,heif,hif",
     .format = PictureFormat::heic,
     .saver = "heifsave_target",
     .options = "compression=hevc",
     .colors = Colors::rgb,
     .has_alpha = true,
     .has_16_bits = true,
     .is_lossy = true},
    {.extensions = "avif",
     .format = PictureFormat::avif,
     .saver = "heifsave_target",
     .options = "compression=av1",
     .colors = Colors::rgb,
     .has_alpha = true,
     .has_16_bits = true,
     .is_lossy = true},
    {.extensions = "jxl",
     .format = PictureFormat::jxl,
     .saver = "jxlsave_target",
     .has_alpha = true,
     .has_16_bits = true,
     .is_lossy = true},
    {.extensions = "jp2,j2k",
     .format = PictureFormat::jpeg2000,
     .saver = "jp2ksave_target",
     .options = "lossless",
     .has_alpha = true,
     .has_16_bits = true},
    {.extensions = "ppm,pnm",
     .format = PictureFormat::pnm,
     .saver = "ppmsave_target",
     .options = "format=ppm",
     .colors = Colors::rgb,
     .has_16_bits = true},
    {.extensions = "pgm",
     .format = PictureFormat::pnm,
     .saver = "ppmsave_target",
     .options = "format=pgm",
     .colors = Colors::grey,
     .has_16_bits = true},
    {.extensions = "pbm", .format = PictureFormat::plain_pnm, .colors = Colors::grey},
    {.extensions = "bmp", .format = PictureFormat::bmp, .colors = Colors::rgb},
});

}  // namespace

const OutputFormat* output_format_for(std::string_view extension) {
  const std::string name = lowercase(extension.substr(extension.starts_with('.') ? 1 : 0));
  const auto* found = std::ranges::find_if(kOutputFormats, [&](const OutputFormat& format) {
    return std::ranges::count(split(format.extensions, ','), name) != 0;
  });
  return found != kOutputFormats.end() ? found : nullptr;
}

StoredLayout stored_layout_of(const Frame& frame) {
  const PixelFormat format = frame.format();
  const bool is_deep = format == PixelFormat::grey16 || format == PixelFormat::rgb16 || format == PixelFormat::rgba16;
  return {static_cast<int>(frame.row_bytes(0)) / frame.width() / (is_deep ? 2 : 1), is_deep ? 16 : 8};
}

}  // namespace tercel::pictures
