#pragma once

// libtercel-media reads and writes pictures, video and cameras. Link with `tercel::media`, and see docs/media.md.

#include "tercel/media/libav_log.h"
#include "tercel/media/picture.h"
#include "tercel/media/reader.h"
#include "tercel/media/sources.h"
#include "tercel/media/writer.h"
