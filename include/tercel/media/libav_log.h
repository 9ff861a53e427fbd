#pragma once

#include <cstdarg>

#include "tercel/export.h"

namespace tercel::media {

/// What `av_log_set_callback` takes.
using LibavLog = void (*)(void* subject, int level, const char* format, std::va_list arguments);

/// FFmpeg's libraries have one log for the whole process. Tercel listens to it from its first read or write on, since
/// only the log tells some causes, and since it quotes addresses with their passwords. Messages about Tercel's own work
/// go no further. All others go to `log`, or nowhere if that is null. Until this is called, they go to FFmpeg's
/// default.
///
/// A program with a log of its own calls this in place of `av_log_set_callback`.
TERCEL_API void forward_libav_log(LibavLog log);

}  // namespace tercel::media
