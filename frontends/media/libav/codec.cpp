#include "media/libav/codec.h"

#include "media/base/failure.h"
#include "pictures/decoding.h"
#include "streams/encoding.h"

namespace tercel::media {

const AVCodec* decoder_for(const AVStream& stream) {
  // WebM has alpha beside the pictures, which libav's own decoders of VP8 and VP9 pass over.
  const AVCodecID id = stream.codecpar->codec_id;
  const AVDictionaryEntry* alpha = av_dict_get(stream.metadata, "alpha_mode", nullptr, 0);
  if (alpha != nullptr && std::string_view(alpha->value) == "1" && (id == AV_CODEC_ID_VP8 || id == AV_CODEC_ID_VP9))
    return avcodec_find_decoder_by_name(id == AV_CODEC_ID_VP8 ? "libvpx" : "libvpx-vp9");
  return avcodec_find_decoder(id);
}

Owned<AVCodecContext> open_decoder(const AVCodec* codec, const AVCodecParameters& parameters, AVRational time_base,
                                   int threads, int flags) {
  if (codec == nullptr)
    fail<ErrorCode::unsupported>("there is no decoder for the codec {}", avcodec_get_name(parameters.codec_id));
  auto decoder = own(avcodec_alloc_context3(codec));
  check(avcodec_parameters_to_context(decoder.get(), &parameters), "start the decoder");
  own_log_of(*decoder);
  decoder->pkt_timebase = time_base;
  decoder->max_pixels = pictures::kMaxPixels;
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
  return streams::container_holds(container.name, avcodec_get_name(codec))
      .value_or(avformat_query_codec(&container, codec, FF_COMPLIANCE_NORMAL) == 1);
}

}  // namespace tercel::media
