#pragma once

#include <filesystem>
#include <optional>

#include "media/libav/libav.h"
#include "tercel/frame.h"

namespace tercel::media {

/// What a `Writer` does for one kind of file. Failures give the cause alone.
class FrameSink {
 public:
  virtual ~FrameSink() = default;

  /// `time` is in seconds.
  virtual void write(const Frame& frame, double time) = 0;
  virtual void write_audio(AVPacket& /*packet*/) {}

  /// Returns the other name that a part has taken, if it has.
  virtual std::optional<std::filesystem::path> finish(bool is_part) = 0;

  /// The name that the unfinished file may have, if any.
  virtual std::filesystem::path staging() const = 0;
};

}  // namespace tercel::media
