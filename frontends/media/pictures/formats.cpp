#include "media/pictures/formats.h"

#include <algorithm>
#include <array>
#include <string>

#include "media/libav/libav.h"

namespace tercel::media {
namespace {

using namespace std::string_view_literals;

/// Each decoder can tell its own files, but to ask them all would load them all, for every video too.
struct Signature {
  std::string_view pattern;  ///< A ? is any byte, and a _ is any white space.
  PictureFormat format;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"\xff\xd8\xff", PictureFormat::jpeg},
    {"\x89PNG\r\n\x1a\n", PictureFormat::png},
    {"RIFF????WEBP", PictureFormat::webp},
    {"????ftyphei", PictureFormat::heic},
    {"????ftypmif", PictureFormat::heic},
    {"????ftypmsf1", PictureFormat::heic},  // A burst, of which viewers show one still.
    {"????ftypavif", PictureFormat::avif},
    {"\xff\x0a", PictureFormat::jxl},
    {"\0\0\0\x0cJXL "sv, PictureFormat::jxl},
    {"\0\0\0\x0cjP  "sv, PictureFormat::jpeg2000},
    {"\xff\x4f\xff\x51", PictureFormat::jpeg2000},
    {"II*\0"sv, PictureFormat::tiff},
    {"MM\0*"sv, PictureFormat::tiff},
    {"II+\0"sv, PictureFormat::tiff},
    {"MM\0+"sv, PictureFormat::tiff},
    {"BM?????????????\0\0\0"sv, PictureFormat::bmp},
    {"P1_", PictureFormat::plain_pnm},
    {"P2_", PictureFormat::plain_pnm},
    {"P3_", PictureFormat::plain_pnm},
    {"P4_", PictureFormat::plain_pnm},
    {"P5_", PictureFormat::pnm},
    {"P6_", PictureFormat::pnm},
    {"PF_", PictureFormat::pfm},
    {"Pf_", PictureFormat::pfm},
});

bool fits_pattern(char wanted, std::byte found) {
  const char letter = static_cast<char>(found);
  return wanted == '_' ? av_isspace(letter) : wanted == '?' || wanted == letter;
}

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

std::string_view to_string(PictureFormat format) {
  constexpr std::array kNames{"JPEG",      "PNG",  "WebP", "HEIC", "AVIF", "JPEG XL",
                              "JPEG 2000", "TIFF", "BMP",  "PNM",  "PNM",  "PFM"};
  return kNames[static_cast<std::size_t>(format)];
}

std::optional<PictureFormat> picture_format_of(std::span<const std::byte> start) {
  for (const auto& [pattern, format] : kSignatures) {
    if (start.size() >= pattern.size() && std::ranges::equal(pattern, start.first(pattern.size()), fits_pattern))
      return format;
  }
  return std::nullopt;
}

const OutputFormat* output_format_for(std::string_view extension) {
  const std::string name(extension.substr(extension.starts_with('.') ? 1 : 0));
  const auto* found = std::ranges::find_if(
      kOutputFormats, [&](const OutputFormat& format) { return av_match_name(name.c_str(), format.extensions); });
  return found != kOutputFormats.end() ? found : nullptr;
}

StoredLayout stored_layout_of(const Frame& frame) {
  const PixelFormat format = frame.format();
  const bool is_deep = format == PixelFormat::grey16 || format == PixelFormat::rgb16 || format == PixelFormat::rgba16;
  return {static_cast<int>(frame.row_bytes(0)) / frame.width() / (is_deep ? 2 : 1), is_deep ? 16 : 8};
}

}  // namespace tercel::media
