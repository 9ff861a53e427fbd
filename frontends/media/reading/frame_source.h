#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "media/libav/frames.h"
#include "streams/sampler.h"
#include "tercel/media/reader.h"

namespace tercel::media {

/// For video that has no clock, as in FFmpeg.
inline constexpr AVRational kUsualFrameRate{25, 1};

/// What a copy of a video needs to know of it, besides its frames.
struct VideoHeader {
  struct AudioTrack {
    Owned<AVCodecParameters> codec;
    AVRational time_base{};
    int disposition = 0;
    Owned<AVDictionary> metadata;
  };

  AVRational time_base{};   ///< The unit of its timestamps, in seconds.
  AVRational frame_rate{};  ///< Nominal: the timestamps say when frames really come.
  double start = 0;         ///< In seconds.
  double duration = 0;      ///< In seconds; 0 if unknown.
  StreamDescription description;
  std::vector<AudioTrack> audio;
};

/// Undecoded audio. A packet's `stream_index` counts the tracks of `VideoHeader::audio`.
using AudioPackets = std::vector<Owned<AVPacket>>;

inline streams::Selection selection_of(const ReadOptions& options) {
  return {.every = options.every, .fps = options.fps, .keyframes = options.keyframes};
}

/// What a `Reader` does for one kind of source. Failures give the cause alone.
class FrameSource {
 public:
  virtual ~FrameSource() = default;

  /// The next frame that the options select. A file fills in only `index`, `time` and `damaged`. A camera's
  /// `generation` is any number that changes with each break.
  virtual std::optional<SourceFrame> read() = 0;

  /// Null for a source that cannot be a video.
  virtual std::shared_ptr<const VideoHeader> header() const { return nullptr; }
  virtual bool is_video() const { return header() != nullptr; }

  /// Says whether the audio is wanted from now on.
  virtual void keep_audio(bool /*wanted*/) {}

  /// The audio that reading has passed since the last call.
  virtual AudioPackets take_audio() { return {}; }

  virtual std::int64_t damaged_frames() const { return 0; }
};

}  // namespace tercel::media
