#include "media/writing/video_sink.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "media/base/failure.h"
#include "media/base/pending_file.h"
#include "media/writing/audio_converter.h"
#include "media/writing/encoder.h"
#include "streams/encoding.h"
#include "tercel/media/sources.h"

namespace tercel::media {
namespace {

/// Has each second go to the file as a piece that needs nothing after it. A muxer passes over the options of others.
/// MP4's trailer is an index that would grow in memory for months.
constexpr const char* kLiveMuxing =
    "flush_packets=1,cluster_time_limit=1000,frag_duration=1000000,movflags=empty_moov+default_base_moof+skip_trailer";
constexpr double kLiveKeySeconds = 4;

const AVCodec& choose_encoder(const AVOutputFormat& container, const std::string& name) {
  if (!name.empty()) return find_encoder(name);
  const AVCodec* preferred = avcodec_find_encoder_by_name(std::string(streams::kPreferredEncoder).c_str());
  if (preferred != nullptr && holds(container, preferred->id)) return *preferred;
  return find_encoder(avcodec_get_name(container.video_codec));
}

AVRational choose_time_base(const AVOutputFormat& container, const AVCodec& codec, const VideoHeader& source) {
  const auto [num, den] = streams::encoded_time_base(container.name, avcodec_get_name(codec.id),
                                                     {source.time_base.num, source.time_base.den},
                                                     {source.frame_rate.num, source.frame_rate.den});
  return {num, den};
}

/// libav never takes the name for a URL or a pattern.
Owned<AVIOContext> create_file(const std::string& path) {
  AVIOContext* file = nullptr;
  check(avio_open(&file, ("file:" + path).c_str(), AVIO_FLAG_WRITE), "write");
  return own(file);
}

class VideoSink final : public FrameSink {
 public:
  VideoSink(const std::filesystem::path& path, const AVOutputFormat& container,
            std::shared_ptr<const VideoHeader> source, WriteOptions options, bool live)
      : container_(own(avformat_alloc_context())),
        source_(std::move(source)),
        options_(std::move(options)),
        live_(live) {
    file_ = create_file(live ? path : pending_.emplace(path).temporary());
    container_->oformat = &container;
    container_->pb = file_.get();
    container_->flags |= AVFMT_FLAG_CUSTOM_IO;
    container_->strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL;  // For FLAC in MP4.
  }

  void write(const Frame& frame, double time) override {
    constexpr double kMostTicks = 0x1p62;
    if (!encoder_) start(frame);
    const double ticks = std::clamp(time / av_q2d(encoder_->context().time_base), -kMostTicks, kMostTicks);
    // Encoders need time to advance, which a file's timestamps do not always do.
    last_pts_ = std::max<std::int64_t>(std::llround(ticks), last_pts_ + 1);
    encoder_->encode(frame, last_pts_, [this](AVPacket& packet) { mux_video(packet); });
  }

  void write_audio(AVPacket& packet) override {
    if (packet.stream_index >= tracks_.size()) return;
    Track& track = tracks_[packet.stream_index];
    // Muxers refuse a step back in time, as at the seam of two recordings.
    if (packet.dts != AV_NOPTS_VALUE && packet.dts <= track.last_dts) return;
    track.last_dts = std::max(track.last_dts, packet.dts);
    track.converter ? track.converter->convert(&packet, track.sink) : track.sink(packet);
  }

  std::optional<std::filesystem::path> finish(bool is_part) override {
    close();
    if (pending_ && is_part) return pending_->commit_part();
    if (pending_) pending_->commit();
    return std::nullopt;
  }

  std::filesystem::path staging() const override { return pending_ ? pending_->staging() : ""; }

 private:
  struct Track {
    std::optional<AudioConverter> converter;
    PacketSink sink;
    std::int64_t last_dts = AV_NOPTS_VALUE;
  };

  void start(const Frame& first) {
    const AVOutputFormat& format = *container_->oformat;
    const AVCodec& codec = choose_encoder(format, options_.codec);
    AVCodecContext& context = encoder_.emplace(codec, source_->description.tags).context();
    context.time_base = choose_time_base(format, codec, *source_);
    context.framerate = source_->frame_rate;
    context.thread_count = options_.threads;
    if (format.flags & AVFMT_GLOBALHEADER) context.flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    if (live_) context.gop_size = static_cast<int>(std::ceil(kLiveKeySeconds * av_q2d(source_->frame_rate)));
    encoder_->open(first, options_, live_);

    AVStream& stream = add_stream(context.time_base);
    check(avcodec_parameters_from_context(stream.codecpar, &context), "write");
    stream.avg_frame_rate = context.framerate;
    stream.sample_aspect_ratio = context.sample_aspect_ratio;
    if (options_.audio && format.audio_codec != AV_CODEC_ID_NONE) {
      for (const VideoHeader::AudioTrack& track : source_->audio) add_audio(track);
    }
    const Complaint complaint;
    AVDictionary* options = nullptr;
    if (live_) av_dict_parse_string(&options, kLiveMuxing, "=", ",", 0);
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

  void add_audio(const VideoHeader::AudioTrack& source) {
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
  std::shared_ptr<const VideoHeader> source_;
  WriteOptions options_;
  bool live_;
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

std::unique_ptr<FrameSink> open_video_sink(const std::filesystem::path& path, const AVOutputFormat& container,
                                           std::shared_ptr<const VideoHeader> source, const WriteOptions& options,
                                           bool live) {
  return std::make_unique<VideoSink>(path, container, std::move(source), options, live);
}

}  // namespace tercel::media
