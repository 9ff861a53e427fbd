#pragma once

#include <functional>

#include "media/libav/libav.h"

/// What video and audio share of decoding and encoding.
namespace tercel::media {

using PacketSink = std::function<void(AVPacket&)>;

/// Null if there is none. It may be slower than the usual one, if only so can it give all that the stream has.
const AVCodec* decoder_for(const AVStream& stream);

/// `flags` are libav's AV_CODEC_FLAG_*.
Owned<AVCodecContext> open_decoder(const AVCodec* codec, const AVCodecParameters& parameters, AVRational time_base,
                                   int threads, int flags = 0);

/// Whether the decoder had to make up some of the image.
inline bool is_damaged(const AVFrame& image) {
  return image.decode_error_flags != 0 || (image.flags & AV_FRAME_FLAG_CORRUPT) != 0;
}

/// Encodes `frame`, or with null all that the encoder still holds, and passes on the packets that are ready.
void encode_frame(AVCodecContext& encoder, const AVFrame* frame, const PacketSink& sink);

/// Whether the container is known to take the codec.
bool holds(const AVOutputFormat& container, AVCodecID codec);

}  // namespace tercel::media
