#pragma once

#include <memory>
#include <vector>

#include "media/reading/demuxer.h"
#include "streams/stream.h"

namespace tercel::media {

/// A packet of `track`, as a stream takes it and `SelectiveDecoder` gets it back.
streams::Packet as_packet(Owned<AVPacket> packet, std::shared_ptr<const VideoTrack> track);

/// Decodes what a stream says is to be decoded.
class SelectiveDecoder {
 public:
  SelectiveDecoder(streams::Stream& stream, int threads) : stream_(stream), threads_(threads) {}

  /// The wanted frames that come of a step. Their images have no timestamps: those are in `info`.
  std::vector<Decoded> follow(const streams::Stream::Step& step);

  /// That of the last packet.
  const VideoTrack& track() const { return *track_; }

 private:
  streams::Stream& stream_;
  int threads_;
  std::shared_ptr<const VideoTrack> track_;
  Owned<AVCodecContext> decoder_;
};

}  // namespace tercel::media
