#include "pictures/codecs/heif_decoder.h"
#include "pictures/codecs/tiff_decoder.h"
#include "pictures/plugins.h"

namespace tercel::pictures {

const CodecsPlugin tercel_codecs_plugin{decode_heif, decode_tiff};

}  // namespace tercel::pictures
