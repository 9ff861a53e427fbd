#include "pictures/formats.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace tercel::pictures {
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
  if (wanted == '_') return std::isspace(std::to_integer<int>(found)) != 0;
  return wanted == '?' || wanted == static_cast<char>(found);
}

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

}  // namespace tercel::pictures
