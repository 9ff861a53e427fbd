#include "media/writing/audio_converter.h"

#include <algorithm>
#include <array>

#include "media/base/failure.h"

namespace tercel::media {
namespace {

constexpr std::string_view kAction = "convert the audio";
constexpr int kSampleRate = 48000;
constexpr int kBitsPerChannel = 96000;

struct AudioCodec {
  const char* encoder;
  AVSampleFormat samples;
};

constexpr std::array kPreferred{AudioCodec{"aac", AV_SAMPLE_FMT_FLTP}, AudioCodec{"libopus", AV_SAMPLE_FMT_FLT},
                                AudioCodec{"libvorbis", AV_SAMPLE_FMT_FLTP}, AudioCodec{"mp2", AV_SAMPLE_FMT_S16}};

Owned<AVCodecContext> open_encoder(const AVCodecParameters& source, const AVOutputFormat& container) {
  for (const auto& [name, samples] : kPreferred) {
    const AVCodec* codec = avcodec_find_encoder_by_name(name);
    if (codec == nullptr || !holds(container, codec->id)) continue;
    auto encoder = own(avcodec_alloc_context3(codec));
    av_channel_layout_default(&encoder->ch_layout, source.ch_layout.nb_channels);
    encoder->sample_fmt = samples;
    encoder->sample_rate = kSampleRate;
    encoder->time_base = {1, kSampleRate};
    encoder->bit_rate = std::int64_t{kBitsPerChannel} * source.ch_layout.nb_channels;
    if (container.flags & AVFMT_GLOBALHEADER) encoder->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    const Complaint complaint;
    check(avcodec_open2(encoder.get(), codec, nullptr), kAction);
    return encoder;
  }
  fail("{} cannot hold the audio; write .mkv, or leave the audio out", container.name);
}

}  // namespace

AudioConverter::AudioConverter(const VideoHeader::AudioTrack& track, const AVOutputFormat& container)
    : decoder_(open_decoder(avcodec_find_decoder(track.codec->codec_id), *track.codec, track.time_base, 1)),
      encoder_(open_encoder(*track.codec, container)),
      queue_(own(av_audio_fifo_alloc(encoder_->sample_fmt, encoder_->ch_layout.nb_channels, encoder_->frame_size))) {}

void AudioConverter::convert(const AVPacket* packet, const PacketSink& sink) {
  if (avcodec_send_packet(decoder_.get(), packet) < 0 && packet != nullptr) return;  // Damage leaves a gap.
  const auto sound = own(av_frame_alloc());
  while (avcodec_receive_frame(decoder_.get(), sound.get()) == 0) {
    enqueue(*sound);
    while (av_audio_fifo_size(queue_.get()) >= encoder_->frame_size) encode(encoder_->frame_size, sink);
  }
  if (packet != nullptr) return;
  if (const int rest = av_audio_fifo_size(queue_.get()); rest > 0) encode(rest, sink);
  encode_frame(*encoder_, nullptr, sink);
}

Owned<AVFrame> AudioConverter::blank_frame() const {
  auto frame = own(av_frame_alloc());
  frame->format = encoder_->sample_fmt;
  frame->sample_rate = encoder_->sample_rate;
  check(av_channel_layout_copy(&frame->ch_layout, &encoder_->ch_layout), kAction);
  return frame;
}

void AudioConverter::enqueue(AVFrame& sound) {
  // Samples follow one another, except across a gap that would put them out of step with the picture.
  constexpr int kGap = kSampleRate / 20;
  const std::int64_t pts =
      sound.pts != AV_NOPTS_VALUE ? av_rescale_q(sound.pts, decoder_->pkt_timebase, encoder_->time_base) : 0;
  const std::int64_t queue_pts = av_sat_sub64(pts, av_audio_fifo_size(queue_.get()));
  if (queue_pts > queue_pts_ + kGap) queue_pts_ = queue_pts;

  if (sound.ch_layout.order == AV_CHANNEL_ORDER_UNSPEC)
    av_channel_layout_default(&sound.ch_layout, sound.ch_layout.nb_channels);
  const auto converted = blank_frame();
  int status = swr_convert_frame(resampler_.get(), converted.get(), &sound);
  if (status == AVERROR_INPUT_CHANGED) {
    swr_close(resampler_.get());
    status = swr_convert_frame(resampler_.get(), converted.get(), &sound);
  }
  check(status, kAction);
  check(av_audio_fifo_write(queue_.get(), reinterpret_cast<void**>(converted->extended_data), converted->nb_samples),
        kAction);
}

void AudioConverter::encode(int samples, const PacketSink& sink) {
  const auto frame = blank_frame();
  frame->nb_samples = samples;
  frame->pts = queue_pts_;
  queue_pts_ += samples;
  check(av_frame_get_buffer(frame.get(), 0), kAction);
  check(av_audio_fifo_read(queue_.get(), reinterpret_cast<void**>(frame->extended_data), samples), kAction);
  encode_frame(*encoder_, frame.get(), sink);
}

}  // namespace tercel::media
