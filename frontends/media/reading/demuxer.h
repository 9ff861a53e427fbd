#pragma once

#include <map>
#include <memory>
#include <utility>

#include "media/libav/orientation.h"
#include "media/reading/reader.h"

namespace tercel::media {

inline constexpr std::string_view kUnknownFile = "not a picture or a video that can be read";

/// What it takes to decode a video's packets. It outlives their container.
struct VideoTrack {
  Owned<AVCodecParameters> codec;
  Orientation orientation;
  std::shared_ptr<const VideoInfo> info;
};

/// Takes the packets of the main video stream out of a container, and sets those of the audio aside.
class Demuxer {
 public:
  Demuxer(Owned<AVFormatContext> container, bool audio);

  /// Null at the end.
  Owned<AVPacket> read();

  const std::shared_ptr<const VideoTrack>& track() const { return track_; }
  const AVFormatContext& container() const { return *container_; }
  AudioPackets take_audio() { return std::exchange(audio_, {}); }

  /// Throws if the end came too early.
  void check_end() const;

 private:
  VideoInfo describe_video() const;
  void choose_streams(bool audio, VideoInfo& info);
  bool is_at_end() const { return container_->pb != nullptr && container_->pb->eof_reached; }

  template <class Call>
  int demux(const Call& call);

  Owned<AVFormatContext> container_;
  AVStream* stream_ = nullptr;
  std::shared_ptr<const VideoTrack> track_;
  std::map<int, int> track_of_stream_;
  AudioPackets audio_;
  bool cut_off_ = false;
};

}  // namespace tercel::media
