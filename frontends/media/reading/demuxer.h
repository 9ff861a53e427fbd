#pragma once

#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "media/reading/frame_source.h"
#include "streams/recording.h"

namespace tercel::media {

inline constexpr std::string_view kUnknownFile = "not a picture or a video that can be read";

/// What it takes to decode a video's packets. It outlives their container.
struct VideoTrack {
  const AVCodec* decoder = nullptr;
  Owned<AVCodecParameters> codec;
  std::shared_ptr<const VideoHeader> header;
};

/// Takes the packets of the main video stream out of a container, and sets those of the audio aside.
class Demuxer {
 public:
  /// `cuts` may already know that the file is too short.
  explicit Demuxer(Owned<AVFormatContext> container, streams::CutDetector cuts = {});

  /// Null at the end.
  std::shared_ptr<AVPacket> read();

  const std::shared_ptr<const VideoTrack>& track() const { return track_; }
  const AVFormatContext& container() const { return *container_; }

  /// At first, the audio is not wanted.
  void keep_audio(bool wanted);
  AudioPackets take_audio() { return std::exchange(audio_, {}); }

  /// Throws if the end came too early.
  void check_end() const;

 private:
  VideoHeader describe_video() const;
  void choose_streams(VideoHeader& header);
  void sort(Owned<AVPacket> packet);
  bool is_at_end() const { return container_->pb != nullptr && container_->pb->eof_reached; }

  template <class Call>
  int demux(const Call& call);

  Owned<AVFormatContext> container_;
  AVStream* stream_ = nullptr;
  std::shared_ptr<const VideoTrack> track_;
  std::map<int, int> track_of_stream_;
  AudioPackets audio_;
  bool keeps_audio_ = false;
  streams::CutDetector cuts_;
  std::deque<streams::CutDetector::Content> video_;
};

}  // namespace tercel::media
