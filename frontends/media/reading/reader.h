#pragma once

#include <memory>
#include <string>
#include <vector>

#include "media/libav/libav.h"
#include "streams/packet_info.h"
#include "streams/sampler.h"

namespace tercel::media {

/// What a copy of a video needs to know of it, besides its frames.
struct VideoInfo {
  struct AudioTrack {
    Owned<AVCodecParameters> codec;
    AVRational time_base{};
    int disposition = 0;
    Owned<AVDictionary> metadata;
  };

  AVRational time_base{};     ///< The unit of the images' `pts`, in seconds.
  AVRational frame_rate{};    ///< Nominal: the timestamps say when frames really come.
  AVRational pixel_aspect{};  ///< 0 if unknown.
  double start = 0;           ///< In seconds.
  double duration = 0;        ///< In seconds; 0 if unknown.
  std::vector<AudioTrack> audio;
  bool live = false;  ///< Whether it may never end, so that a copy must be playable at any time.
};

/// Undecoded audio. A packet's `stream_index` counts the tracks of `VideoInfo::audio`.
using AudioPackets = std::vector<Owned<AVPacket>>;

struct ReadOptions {
  int threads = 1;
  bool audio = false;
  streams::Selection selection;  ///< A reader heeds its rate and `keyframes`, and leaves `every` to the caller.
};

struct Decoded {
  Owned<AVFrame> image;  ///< Upright, and in a format that `as_frame` takes.
  streams::PacketInfo info;
};

/// A source of images. Failures give the cause alone; callers add the source's name.
class Reader {
 public:
  virtual ~Reader() = default;

  /// At the end, there is no image.
  virtual Decoded read() = 0;

  /// Null for a picture.
  virtual std::shared_ptr<const VideoInfo> video() const { return nullptr; }

  /// The audio that reading has passed since the last call.
  virtual AudioPackets take_audio() { return {}; }

  /// How many frames so far were lost, or patched up by the decoder.
  virtual std::int64_t damaged_frames() const { return 0; }
};

/// Tells a picture from a video by the file's content.
std::unique_ptr<Reader> open_reader(const std::string& path, const ReadOptions& options);

}  // namespace tercel::media
