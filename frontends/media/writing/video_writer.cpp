#include "media/writing/video_writer.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "media/base/extensions.h"
#include "media/base/failure.h"
#include "media/base/pending_file.h"
#include "media/writing/audio_converter.h"
#include "media/writing/encoder.h"

namespace tercel::media {
namespace {

/// Has each second go to the file as a piece that needs nothing after it. A muxer passes over the options of others.
/// MP4's trailer is an index that would grow in memory for months.
constexpr const char* kLiveMuxing =
    "flush_packets=1,cluster_time_limit=1000,frag_duration=1000000,movflags=empty_moov+default_base_moof+skip_trailer";
constexpr double kLiveKeySeconds = 4;

const AVCodec& choose_encoder(const AVOutputFormat& container, const std::string& name) {
  if (!name.empty()) return find_encoder(name);
  const AVCodec* x264 = avcodec_find_encoder_by_name("libx264");
  if (x264 != nullptr && holds(container, AV_CODEC_ID_H264)) return *x264;
  return find_encoder(avcodec_get_name(container.video_codec));
}

/// The source's unit of time, unless the container or the codec can only count frames, or cannot count so finely.
AVRational choose_time_base(const AVOutputFormat& container, const AVCodec& codec, const VideoInfo& source) {
  constexpr int kFinestForMpeg4 = 65535;
  const bool counts_frames = av_match_name(container.name, "avi,yuv4mpegpipe") || codec.id == AV_CODEC_ID_MPEG1VIDEO ||
                             codec.id == AV_CODEC_ID_MPEG2VIDEO;
  if (counts_frames) return av_inv_q(source.frame_rate);
  return codec.id == AV_CODEC_ID_MPEG4 && source.time_base.den > kFinestForMpeg4 ? AVRational{1, 60000}
                                                                                 : source.time_base;
}

class VideoWriter final : public Writer {
 public:
  VideoWriter(const std::filesystem::path& path, const AVOutputFormat& container,
              std::shared_ptr<const VideoInfo> source, WriteOptions options, int threads)
      : container_(own(avformat_alloc_context())),
        source_(std::move(source)),
        options_(std::move(options)),
        threads_(threads) {
    file_ = open_file(source_->live ? path : pending_.emplace(path).temporary(), AVIO_FLAG_WRITE);
    container_->oformat = &container;
    container_->pb = file_.get();
    container_->flags |= AVFMT_FLAG_CUSTOM_IO;
    container_->strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;  // For FLAC in MP4.
  }

  void write(const AVFrame& image) override {
    if (!encoder_) start(image);
    // Encoders need time to advance, which a file's timestamps do not always do.
    last_pts_ = std::max(av_rescale_q(image.pts, source_->time_base, encoder_->context().time_base), last_pts_ + 1);
    encoder_->encode(image, last_pts_, [this](AVPacket& packet) { mux_video(packet); });
  }

  void write_audio(AVPacket& packet) override {
    if (packet.stream_index >= tracks_.size()) return;
    Track& track = tracks_[packet.stream_index];
    // Muxers refuse a step back in time, as at the seam of two recordings.
    if (packet.dts != AV_NOPTS_VALUE && packet.dts <= track.last_dts) return;
    track.last_dts = std::max(track.last_dts, packet.dts);
    track.converter ? track.converter->convert(&packet, track.sink) : track.sink(packet);
  }

  void finish() override {
    close();
    if (pending_) pending_->commit();
  }

  std::optional<std::filesystem::path> finish_early() override {
    close();
    return pending_ ? pending_->commit_part() : std::nullopt;
  }

  std::filesystem::path staging() const override { return pending_ ? pending_->staging() : ""; }

 private:
  struct Track {
    std::optional<AudioConverter> converter;
    PacketSink sink;
    std::int64_t last_dts = AV_NOPTS_VALUE;
  };

  void start(const AVFrame& first) {
    const AVOutputFormat& format = *container_->oformat;
    const AVCodec& codec = choose_encoder(format, options_.codec);
    AVCodecContext& context = encoder_.emplace(codec, first).context();
    context.time_base = choose_time_base(format, codec, *source_);
    context.framerate = source_->frame_rate;
    context.sample_aspect_ratio = source_->pixel_aspect;
    context.thread_count = threads_;
    if (format.flags & AVFMT_GLOBALHEADER) context.flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    if (source_->live) context.gop_size = static_cast<int>(std::ceil(kLiveKeySeconds * av_q2d(source_->frame_rate)));
    encoder_->open(options_, source_->live);

    AVStream& stream = add_stream(context.time_base);
    check(avcodec_parameters_from_context(stream.codecpar, &context), "write");
    stream.avg_frame_rate = context.framerate;
    stream.sample_aspect_ratio = context.sample_aspect_ratio;
    if (format.audio_codec != AV_CODEC_ID_NONE) {
      for (const VideoInfo::AudioTrack& track : source_->audio) add_audio(track);
    }
    const Complaint complaint;
    AVDictionary* options = nullptr;
    if (source_->live) av_dict_parse_string(&options, kLiveMuxing, "=", ",", 0);
    const int status = avformat_write_header(container_.get(), &options);
    av_dict_free(&options);
    check(status, "write");
  }

  void close() {
    encoder_->flush([this](AVPacket& packet) { mux_video(packet); });
    for (Track& track : tracks_) {
      if (track.converter) track.converter->convert(nullptr, track.sink);
    }
    check(av_write_trailer(container_.get()), "write");
    check(avio_close(file_.release()), "write");
  }

  AVStream& add_stream(AVRational time_base) {
    AVStream* stream = avformat_new_stream(container_.get(), nullptr);
    if (stream == nullptr) throw std::bad_alloc();
    stream->time_base = time_base;
    return *stream;
  }

  void add_audio(const VideoInfo::AudioTrack& source) {
    Track& track = tracks_.emplace_back();
    if (!holds(*container_->oformat, source.codec->codec_id)) track.converter.emplace(source, *container_->oformat);
    const AVRational time_base = track.converter ? track.converter->encoder().time_base : source.time_base;
    AVStream& stream = add_stream(time_base);
    check(track.converter ? avcodec_parameters_from_context(stream.codecpar, &track.converter->encoder())
                          : avcodec_parameters_copy(stream.codecpar, source.codec.get()),
          "write");
    stream.codecpar->codec_tag = 0;  // Each container has tags of its own.
    stream.disposition = source.disposition;
    av_dict_copy(&stream.metadata, source.metadata.get(), 0);
    track.sink = [this, index = stream.index, time_base](AVPacket& packet) { mux(packet, index, time_base); };
  }

  void mux_video(AVPacket& packet) {
    const AVRational time_base = encoder_->context().time_base;
    // Without a duration, the last frame would lie outside the video.
    if (packet.duration == 0) packet.duration = av_rescale_q(1, av_inv_q(source_->frame_rate), time_base);
    mux(packet, 0, time_base);
  }

  void mux(AVPacket& packet, int stream, AVRational time_base) {
    packet.stream_index = stream;
    av_packet_rescale_ts(&packet, time_base, container_->streams[stream]->time_base);
    const Complaint complaint(container_.get());
    check(av_interleaved_write_frame(container_.get(), &packet), "write");
  }

  std::optional<PendingFile> pending_;  ///< A live recording has its own name from the start.
  Owned<AVIOContext> file_;
  Owned<AVFormatContext> container_;
  std::shared_ptr<const VideoInfo> source_;
  WriteOptions options_;
  int threads_;
  std::optional<Encoder> encoder_;
  std::int64_t last_pts_ = AV_NOPTS_VALUE;  ///< Which is the least of all numbers.
  std::vector<Track> tracks_;
};

}  // namespace

const AVOutputFormat* video_container_for(const std::filesystem::path& path) {
  // libav's own guess also yields playlists, numbered pictures, and sound with a cover.
  if (!names_video(path)) return nullptr;
  return av_guess_format(nullptr, ("video" + path.extension().string()).c_str(), nullptr);
}

std::unique_ptr<Writer> write_video(const std::filesystem::path& path, const AVOutputFormat& container,
                                    std::shared_ptr<const VideoInfo> source, const WriteOptions& options, int threads) {
  return std::make_unique<VideoWriter>(path, container, std::move(source), options, threads);
}

}  // namespace tercel::media
