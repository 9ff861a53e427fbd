#include "media/reading/video_reader.h"

#include <cmath>
#include <deque>
#include <utility>

#include "media/base/failure.h"
#include "media/libav/codec.h"
#include "media/libav/frames.h"
#include "media/reading/demuxer.h"
#include "media/reading/selective_decoder.h"

namespace tercel::media {
namespace {

Owned<AVFormatContext> open_container(AVIOContext& file, const AVInputFormat* format) {
  if (format == nullptr && av_probe_input_buffer(&file, &format, "", nullptr, 0, 0) < 0) fail("{}", kUnknownFile);
  AVFormatContext* container = own(avformat_alloc_context()).release();
  container->pb = &file;
  // A playlist could otherwise have any file or address opened.
  container->protocol_whitelist = av_strdup("none");
  if (avformat_open_input(&container, "", format, nullptr) < 0) fail("{}: it may be cut off or damaged", kUnknownFile);
  return own(container);
}

class VideoFile : public Reader {
 public:
  VideoFile(Owned<AVIOContext> file, const ReadOptions& options, const AVInputFormat* format)
      : file_(std::move(file)), demuxer_(open_container(*file_, format), options.audio), track_(*demuxer_.track()) {}

  std::shared_ptr<const VideoInfo> video() const override {
    // libav reads a picture as a video of one frame, with a demuxer such as bmp_pipe.
    return std::string_view(demuxer_.container().iformat->name).ends_with("_pipe") ? nullptr : track_.info;
  }

  AudioPackets take_audio() override { return demuxer_.take_audio(); }

 protected:
  Decoded end() const {
    demuxer_.check_end();
    if (frames_ == 0) fail("no frame can be decoded");
    return {};
  }

  Owned<AVIOContext> file_;
  Demuxer demuxer_;
  const VideoTrack& track_;
  std::int64_t frames_ = 0;
};

/// Decodes every frame.
class WholeVideo final : public VideoFile {
 public:
  WholeVideo(Owned<AVIOContext> file, const ReadOptions& options, const AVInputFormat* format)
      : VideoFile(std::move(file), options, format),
        decoder_(open_decoder(*track_.codec, track_.info->time_base, options.threads)) {}

  Decoded read() override {
    auto image = own(av_frame_alloc());
    for (int status = 0; (status = avcodec_receive_frame(decoder_.get(), image.get())) != 0;) {
      if (status == AVERROR_EOF) return end();
      // At the end there is no packet, which makes the decoder give up the frames that it holds.
      note_decoding(status == AVERROR(EAGAIN) ? avcodec_send_packet(decoder_.get(), demuxer_.read().get()) : status);
    }
    damaged_ += is_damaged(*image);
    if (image->pict_type == AV_PICTURE_TYPE_I) builds_on_damage_ = false;
    builds_on_damage_ |= is_damaged(*image) && image->pict_type != AV_PICTURE_TYPE_B;

    // A bare stream has no timestamps.
    const VideoInfo& video = *track_.info;
    image->pts = image->best_effort_timestamp != AV_NOPTS_VALUE ? image->best_effort_timestamp : expected_pts_;
    expected_pts_ = av_sat_add64(image->pts, av_rescale_q(1, av_inv_q(video.frame_rate), video.time_base));
    const streams::PacketInfo info{.index = frames_++,
                                   .time = in_seconds(image->pts, video.time_base),
                                   .damaged = builds_on_damage_ || is_damaged(*image)};
    return {turn_upright(in_frame_format(std::move(image)), track_.orientation), info};
  }

  std::int64_t damaged_frames() const override { return damaged_; }

 private:
  /// A frame that fails is lost alone. Those before the first are no loss: a recording can start between key frames.
  void note_decoding(int status) {
    if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
    if (status >= 0 || frames_ == 0) return;
    ++damaged_;
    builds_on_damage_ = true;
  }

  Owned<AVCodecContext> decoder_;
  std::int64_t expected_pts_ = 0;
  std::int64_t damaged_ = 0;
  bool builds_on_damage_ = false;
};

/// Decodes only what the selected frames need.
class SampledVideo final : public VideoFile {
 public:
  SampledVideo(Owned<AVIOContext> file, const ReadOptions& options, const AVInputFormat* format)
      : VideoFile(std::move(file), options, format),
        stream_({}, {options.selection}),
        decoder_(stream_, options.threads) {
    stream_.begin({.frame_rate = av_q2d(track_.info->frame_rate)});
  }

  Decoded read() override {
    while (ready_.empty()) {
      if (const auto step = stream_.take(false)) {
        std::ranges::move(decoder_.follow(*step), std::back_inserter(ready_));
      } else if (stream_.is_over()) {
        return end();
      } else if (Owned<AVPacket> packet = demuxer_.read()) {
        stream_.push(as_packet(std::move(packet), demuxer_.track()));
      } else {
        stream_.end();
      }
    }
    Decoded decoded = std::move(ready_.front());
    ready_.pop_front();
    ++frames_;
    decoded.image->pts = std::llround(decoded.info.time / av_q2d(track_.info->time_base));
    return decoded;
  }

  std::int64_t damaged_frames() const override { return stream_.status().errors; }

 private:
  streams::Stream stream_;
  SelectiveDecoder decoder_;
  std::deque<Decoded> ready_;
};

}  // namespace

std::unique_ptr<Reader> read_video(Owned<AVIOContext> file, const ReadOptions& options, const AVInputFormat* format) {
  if (options.selection.fps > 0 || options.selection.keyframes)
    return std::make_unique<SampledVideo>(std::move(file), options, format);
  return std::make_unique<WholeVideo>(std::move(file), options, format);
}

}  // namespace tercel::media
