#include <atomic>

#include "media/base/failure.h"
#include "media/pictures/libav_pictures.h"
#include "media/pictures/plugin_loader.h"
#include "media/reading/byte_input.h"
#include "pictures/jpeg_decoder.h"
#include "pictures/jxl_decoder.h"
#include "pictures/png_decoder.h"
#include "tercel/media/picture.h"

namespace tercel::media {
namespace {

using pictures::Bytes;
using pictures::PictureFormat;

PictureFormat require_picture_format(Bytes start) {
  if (start.empty()) fail("the file is empty");
  const std::optional<PictureFormat> format = pictures::picture_format_of(start);
  if (!format) fail<ErrorCode::unsupported>("not a picture of a known format");
  return *format;
}

pictures::StoredPicture decode_picture(Bytes bytes, const PictureOptions& options) {
  switch (const PictureFormat format = require_picture_format(bytes)) {
    case PictureFormat::jpeg: return pictures::decode_jpeg(bytes, options.shrink_for);
    case PictureFormat::png: return pictures::decode_png(bytes);
    case PictureFormat::jxl: return pictures::decode_jxl(bytes);
    case PictureFormat::heic:
    case PictureFormat::avif: return codecs_plugin().decode_heif(bytes, format);
    case PictureFormat::tiff: return codecs_plugin().decode_tiff(bytes);
    case PictureFormat::bmp:
    case PictureFormat::plain_pnm: return decode_with_libav(bytes, format);
    default: return vips_plugin().decode(bytes, format);
  }
}

}  // namespace

Frame read_picture(const std::filesystem::path& path, const PictureOptions& options) {
  return naming(path.native(), [&] {
    const std::atomic<bool> never_stopped = false;
    ByteInput input(path, never_stopped);
    require_picture_format(as_bytes(input.peek(pictures::kPictureSignatureBytes)));  // Before a film is read whole.
    return read_picture(as_bytes(input.peek_to_end()), options);
  });
}

Frame read_picture(std::span<const std::byte> bytes, const PictureOptions& options) {
  pictures::check_picture_bytes(bytes.size());
  return decode_picture(bytes, options).shown();
}

}  // namespace tercel::media
