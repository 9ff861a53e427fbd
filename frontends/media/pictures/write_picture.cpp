#include "media/base/failure.h"
#include "media/base/pending_file.h"
#include "media/pictures/libav_pictures.h"
#include "media/pictures/plugin_loader.h"
#include "pictures/encoders.h"
#include "tercel/media/picture.h"

namespace tercel::media {
namespace {

using pictures::OutputFormat;
using pictures::PictureFormat;

bool is_grey_format(PixelFormat format) {
  return format == PixelFormat::grey || format == PixelFormat::grey16 || format == PixelFormat::grey_f32;
}

bool has_over_8_bits(PixelFormat format) {
  using enum PixelFormat;
  switch (format) {
    case grey:
    case rgb:
    case bgr:
    case rgba:
    case bgra:
    case planar_rgb:
    case planar_bgr:
    case nv12:
    case i420:
    case i422:
    case i444:
    case yuyv: return false;
    default: return true;
  }
}

/// The pixels that keep as much of `frame` as `format` can hold.
PixelFormat pixels_to_store(const Frame& frame, const OutputFormat& format) {
  const bool deep = format.has_16_bits && has_over_8_bits(frame.format());
  if (format.has_alpha && frame.description().alpha != Alpha::ignored)
    return deep ? PixelFormat::rgba16 : PixelFormat::rgba;
  const bool grey = format.colors == OutputFormat::Colors::any ? is_grey_format(frame.format())
                                                               : format.colors == OutputFormat::Colors::grey;
  if (grey) return deep ? PixelFormat::grey16 : PixelFormat::grey;
  return deep ? PixelFormat::rgb16 : PixelFormat::rgb;
}

}  // namespace

std::vector<std::byte> encode_picture(const Frame& frame, std::string_view extension, int quality) {
  const OutputFormat* format = pictures::output_format_for(extension);
  if (format == nullptr)
    fail<ErrorCode::invalid_argument>("expected an extension such as .png, .jpg or .webp, not '{}'", extension);
  if (quality < 1 || quality > 100) fail<ErrorCode::invalid_argument>("quality is from 1 to 100, not {}", quality);
  const auto pixels = [&] { return frame.converted(pixels_to_store(frame, *format)); };
  if (format->saver != nullptr) return vips_plugin().encode(pixels(), *format, quality);
  if (format->format == PictureFormat::jpeg) return pictures::encode_jpeg(pixels(), quality);
  if (format->format == PictureFormat::png) return pictures::encode_png(pixels());
  return encode_with_libav(frame, format->format);
}

void write_picture(const std::filesystem::path& path, const Frame& frame, int quality) {
  naming(path.native(), [&] {
    const std::vector<std::byte> bytes = encode_picture(frame, path.extension().native(), quality);
    PendingFile file(path);
    file.write({bytes});
    file.commit();
  });
}

}  // namespace tercel::media
