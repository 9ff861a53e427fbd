#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "media/reading/reader.h"
#include "media/writing/write_options.h"

namespace tercel::media {

/// Takes the images of one source. The file appears on `finish`; without that, nothing is left behind or replaced.
/// A live video is the exception: it is written in place, and what has been written stays.
/// Failures give the cause alone; callers add the file's name.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual void write(const AVFrame& image) = 0;
  virtual void write_audio(AVPacket& /*packet*/) {}
  virtual void finish() = 0;

  /// The name that the unfinished file may have, if any.
  virtual std::filesystem::path staging() const { return {}; }

  /// In place of `finish`, if the source may have had more. A part of a video never replaces a file: it takes another
  /// name, which is returned.
  virtual std::optional<std::filesystem::path> finish_early() {
    finish();
    return std::nullopt;
  }
};

/// The name's extension chooses the format. `video` is the source's, and null for a picture.
std::unique_ptr<Writer> open_writer(const std::filesystem::path& path, std::shared_ptr<const VideoInfo> video,
                                    const WriteOptions& options, int threads);

/// Whether the name's extension is that of a format that can be written.
bool names_writable_format(const std::filesystem::path& path);

}  // namespace tercel::media
