#include "media/pictures/picture_plugin.h"
#include "media/pictures/plugin/heif_decoder.h"
#include "media/pictures/plugin/jxl_decoder.h"
#include "media/pictures/plugin/tiff_decoder.h"
#include "media/pictures/plugin/vips_codecs.h"

namespace tercel::media {
namespace {

Frame decode_in_plugin(Bytes bytes, PictureFormat format) {
  switch (format) {
    case PictureFormat::heic:
    case PictureFormat::avif: return decode_heif(bytes, format);
    case PictureFormat::jxl: return decode_jxl(bytes);
    case PictureFormat::tiff: return decode_tiff(bytes);
    default: return decode_with_vips(bytes, format);
  }
}

}  // namespace

const PicturePlugin tercel_picture_plugin{decode_in_plugin, encode_with_vips};

}  // namespace tercel::media
