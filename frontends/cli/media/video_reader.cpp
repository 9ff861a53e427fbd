#include "media/video_reader.h"

#include <map>
#include <span>
#include <utility>

#include "failure.h"
#include "media/codec.h"
#include "media/frames.h"
#include "media/orientation.h"

namespace tercel::cli {
namespace {

constexpr AVRational kUsualFrameRate{25, 1};
constexpr std::string_view kUnknownFile = "not a picture or a video that can be read";

Owned<AVFormatContext> open_container(AVIOContext& file, const AVInputFormat* format) {
  if (format == nullptr && av_probe_input_buffer(&file, &format, "", nullptr, 0, 0) < 0) fail("{}", kUnknownFile);
  AVFormatContext* container = own(avformat_alloc_context()).release();
  container->pb = &file;
  // A playlist could otherwise have any file or address opened.
  container->protocol_whitelist = av_strdup("none");
  if (avformat_open_input(&container, "", format, nullptr) < 0) fail("{}: it may be cut off or damaged", kUnknownFile);
  return own(container);
}

Orientation orientation_of(const AVStream& stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
  const AVPacketSideData* entry = av_packet_side_data_get(
      stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
  const std::uint8_t* matrix = entry != nullptr ? entry->data : nullptr;
#else
  const std::uint8_t* matrix = av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
  return matrix != nullptr ? Orientation::from_matrix(reinterpret_cast<const std::int32_t*>(matrix)) : Orientation{};
}

VideoInfo::AudioTrack describe_audio(const AVStream& stream) {
  AVDictionary* metadata = nullptr;
  av_dict_copy(&metadata, stream.metadata, 0);
  VideoInfo::AudioTrack track{own(avcodec_parameters_alloc()), stream.time_base, stream.disposition,
                              Owned<AVDictionary>(metadata)};
  check(avcodec_parameters_copy(track.codec.get(), stream.codecpar), "read the audio");
  return track;
}

double seconds(std::int64_t time) { return time == AV_NOPTS_VALUE ? 0 : static_cast<double>(time) / AV_TIME_BASE; }

class VideoReader final : public Reader {
 public:
  VideoReader(Owned<AVIOContext> file, const ReadOptions& options, const AVInputFormat* format)
      : file_(std::move(file)), container_(open_container(*file_, format)) {
    demux([&] { return avformat_find_stream_info(container_.get(), nullptr); });
    const int index = av_find_best_stream(container_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
    if (index < 0 || (container_->streams[index]->disposition & AV_DISPOSITION_ATTACHED_PIC)) fail("{}", kUnknownFile);
    stream_ = container_->streams[index];
    orientation_ = orientation_of(*stream_);
    decoder_ = open_decoder(*stream_->codecpar, stream_->time_base, options.threads);
    describe_video();
    choose_streams(options.audio);
  }

  Owned<AVFrame> read() override {
    auto image = own(av_frame_alloc());
    for (int status = 0; (status = avcodec_receive_frame(decoder_.get(), image.get())) != 0;) {
      if (status == AVERROR_EOF) {
        if (cut_off_) fail("the file is cut off");
        if (frames_ == 0) fail("no frame can be decoded");
        return nullptr;
      }
      note_decoding(status == AVERROR(EAGAIN) ? avcodec_send_packet(decoder_.get(), next_packet().get()) : status);
    }
    ++frames_;
    if (image->decode_error_flags != 0 || (image->flags & AV_FRAME_FLAG_CORRUPT)) ++damaged_;
    // A bare stream has no timestamps.
    image->pts = image->best_effort_timestamp != AV_NOPTS_VALUE ? image->best_effort_timestamp : expected_pts_;
    expected_pts_ = av_sat_add64(image->pts, av_rescale_q(1, av_inv_q(info_->frame_rate), info_->time_base));
    return turn_upright(in_frame_format(std::move(image)), orientation_);
  }

  std::shared_ptr<const VideoInfo> video() const override {
    // libav reads a picture as a video of one frame, with a demuxer such as bmp_pipe.
    return std::string_view(container_->iformat->name).ends_with("_pipe") ? nullptr : info_;
  }

  AudioPackets take_audio() override { return std::exchange(audio_, {}); }
  int damaged_frames() const override { return damaged_; }

 private:
  void describe_video() {
    info_->time_base = stream_->time_base;
    info_->frame_rate = av_guess_frame_rate(container_.get(), stream_, nullptr);
    if (info_->frame_rate.num <= 0 || info_->frame_rate.den <= 0) info_->frame_rate = kUsualFrameRate;
    info_->pixel_aspect = av_guess_sample_aspect_ratio(container_.get(), stream_, nullptr);
    if (orientation_.transposed && info_->pixel_aspect.num != 0) info_->pixel_aspect = av_inv_q(info_->pixel_aspect);
    info_->start = seconds(container_->start_time);
    info_->duration = seconds(container_->duration);
  }

  void choose_streams(bool audio) {
    for (AVStream* stream : std::span(container_->streams, container_->nb_streams)) {
      // A broadcast can announce a track that never comes, and so has no rate.
      if (audio && stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO && stream->codecpar->sample_rate > 0) {
        track_of_stream_[stream->index] = static_cast<int>(info_->audio.size());
        info_->audio.push_back(describe_audio(*stream));
      } else if (stream != stream_) {
        stream->discard = AVDISCARD_ALL;
      }
    }
  }

  /// Makes a call that reads packets. Demuxers return a file's early end as its end, and only log the difference.
  template <class Call>
  int demux(const Call& call) {
    const Complaint complaint(container_.get());
    const int status = call();
    if (file_->eof_reached && !complaint.text().empty()) cut_off_ = true;
    return status;
  }

  /// The video's next packet; null at the end, which makes the decoder give up the frames that it holds.
  Owned<AVPacket> next_packet() {
    while (true) {
      auto packet = own(av_packet_alloc());
      const int status = demux([&] { return av_read_frame(container_.get(), packet.get()); });
      if (status == AVERROR_EOF || (status < 0 && cut_off_)) return nullptr;
      check(status, "read");
      if (file_->eof_reached && (packet->flags & AV_PKT_FLAG_CORRUPT)) {
        cut_off_ = true;
      } else if (packet->stream_index == stream_->index) {
        if (packet->size > 0) return packet;
      } else if (const auto track = track_of_stream_.find(packet->stream_index); track != track_of_stream_.end()) {
        packet->stream_index = track->second;
        audio_.push_back(std::move(packet));
      }
    }
  }

  /// A frame that fails is lost alone. Those before the first are no loss: a recording can start between key frames.
  void note_decoding(int status) {
    if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
    if (status < 0 && frames_ > 0) ++damaged_;
  }

  Owned<AVIOContext> file_;
  Owned<AVFormatContext> container_;
  AVStream* stream_ = nullptr;
  Owned<AVCodecContext> decoder_;
  Orientation orientation_;
  std::shared_ptr<VideoInfo> info_ = std::make_shared<VideoInfo>();
  std::map<int, int> track_of_stream_;
  AudioPackets audio_;
  std::int64_t frames_ = 0;
  std::int64_t expected_pts_ = 0;
  int damaged_ = 0;
  bool cut_off_ = false;
};

}  // namespace

std::unique_ptr<Reader> read_video(Owned<AVIOContext> file, const ReadOptions& options, const AVInputFormat* format) {
  return std::make_unique<VideoReader>(std::move(file), options, format);
}

}  // namespace tercel::cli
