#pragma once

#include <cstdint>

#include "media/libav/codec.h"
#include "media/reading/frame_source.h"

namespace tercel::media {

/// Encodes an audio track anew, for a container that cannot hold it as it is.
class AudioConverter {
 public:
  AudioConverter(const VideoHeader::AudioTrack& track, const AVOutputFormat& container);

  /// What the packets that come out are made by, and count time in.
  const AVCodecContext& encoder() const { return *encoder_; }

  /// Null ends the track.
  void convert(const AVPacket* packet, const PacketSink& sink);

 private:
  Owned<AVFrame> blank_frame() const;
  void enqueue(AVFrame& sound);
  void encode(int samples, const PacketSink& sink);

  Owned<AVCodecContext> decoder_;
  Owned<AVCodecContext> encoder_;
  Owned<SwrContext> resampler_ = own(swr_alloc());
  Owned<AVAudioFifo> queue_;  ///< Encoders take a fixed number of samples at a time.
  std::int64_t queue_pts_ = AV_NOPTS_VALUE;
};

}  // namespace tercel::media
