#include "media/libav/codec.h"

#include "media/base/failure.h"
#include "media/libav/image.h"

namespace tercel::media {

Owned<AVCodecContext> open_decoder(const AVCodecParameters& parameters, AVRational time_base, int threads, int flags) {
  const AVCodec* codec = avcodec_find_decoder(parameters.codec_id);
  if (codec == nullptr) fail("there is no decoder for the codec {}", avcodec_get_name(parameters.codec_id));
  auto decoder = own(avcodec_alloc_context3(codec));
  check(avcodec_parameters_to_context(decoder.get(), &parameters), "start the decoder");
  decoder->pkt_timebase = time_base;
  decoder->max_pixels = kMaxPixels;
  decoder->thread_count = threads;
  decoder->flags |= flags;
  check(avcodec_open2(decoder.get(), codec, nullptr), "start the decoder");
  return decoder;
}

void encode_frame(AVCodecContext& encoder, const AVFrame* frame, const PacketSink& sink) {
  check(avcodec_send_frame(&encoder, frame), "encode");
  while (true) {
    const auto packet = own(av_packet_alloc());
    const int status = avcodec_receive_packet(&encoder, packet.get());
    if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
    check(status, "encode");
    sink(*packet);
  }
}

bool holds(const AVOutputFormat& container, AVCodecID codec) {
  // MPEG-TS keeps no list. It takes any codec, as data that no player knows.
  if (av_match_name(container.name, "mpegts"))
    return av_match_name(avcodec_get_name(codec), "h264,aac,ac3,eac3,mp2,mp3,opus");
  return avformat_query_codec(&container, codec, FF_COMPLIANCE_NORMAL) == 1;
}

}  // namespace tercel::media
