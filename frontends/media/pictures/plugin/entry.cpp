#include "media/pictures/picture_plugin.h"
#include "media/pictures/plugin/tiff_decoder.h"
#include "media/pictures/plugin/vips_codecs.h"

namespace tercel::media {

const PicturePlugin tercel_picture_plugin{decode_tiff, decode_with_vips, encode_with_vips};

}  // namespace tercel::media
