#include "media/pictures/codecs/heif_decoder.h"
#include "media/pictures/codecs/jxl_decoder.h"
#include "media/pictures/codecs/tiff_decoder.h"
#include "media/pictures/plugins.h"

namespace tercel::media {

const CodecsPlugin tercel_codecs_plugin{decode_heif, decode_jxl, decode_tiff};

}  // namespace tercel::media
