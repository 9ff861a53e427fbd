#include "media/reading/demuxer.h"

#include <chrono>
#include <span>
#include <thread>

#include "media/base/failure.h"

namespace tercel::media {
namespace {

constexpr AVRational kUsualFrameRate{25, 1};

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

}  // namespace

/// Makes a call that reads packets. Demuxers return a file's early end as its end, and only log the difference.
template <class Call>
int Demuxer::demux(const Call& call) {
  const Complaint complaint(container_.get());
  const int status = call();
  if (is_at_end() && !complaint.text().empty()) cut_off_ = true;
  return status;
}

Demuxer::Demuxer(Owned<AVFormatContext> container, bool audio) : container_(std::move(container)) {
  demux([&] { return avformat_find_stream_info(container_.get(), nullptr); });
  const int index = av_find_best_stream(container_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
  if (index < 0 || (container_->streams[index]->disposition & AV_DISPOSITION_ATTACHED_PIC)) fail("{}", kUnknownFile);
  stream_ = container_->streams[index];

  VideoInfo info = describe_video();
  choose_streams(audio, info);
  VideoTrack track{own(avcodec_parameters_alloc()), orientation_of(*stream_),
                   std::make_shared<VideoInfo>(std::move(info))};
  check(avcodec_parameters_copy(track.codec.get(), stream_->codecpar), "read the video");
  track_ = std::make_shared<VideoTrack>(std::move(track));
}

Owned<AVPacket> Demuxer::read() {
  constexpr std::chrono::milliseconds kUntilDeviceIsAskedAgain{2};
  while (true) {
    auto packet = own(av_packet_alloc());
    const int status = demux([&] { return av_read_frame(container_.get(), packet.get()); });
    if (status == AVERROR_EOF || (status < 0 && cut_off_)) return nullptr;
    if (const AVIOInterruptCB& waiting = container_->interrupt_callback;
        status == AVERROR(EAGAIN) && waiting.callback != nullptr && !waiting.callback(waiting.opaque)) {
      std::this_thread::sleep_for(kUntilDeviceIsAskedAgain);
      continue;
    }
    check(status, "read");
    if (is_at_end() && (packet->flags & AV_PKT_FLAG_CORRUPT)) {
      cut_off_ = true;
    } else if (packet->stream_index == stream_->index) {
      if (packet->size > 0) return packet;
    } else if (const auto track = track_of_stream_.find(packet->stream_index); track != track_of_stream_.end()) {
      packet->stream_index = track->second;
      audio_.push_back(std::move(packet));
    }
  }
}

void Demuxer::check_end() const {
  if (cut_off_) fail("the file is cut off");
}

VideoInfo Demuxer::describe_video() const {
  VideoInfo info{.time_base = stream_->time_base,
                 .frame_rate = av_guess_frame_rate(container_.get(), stream_, nullptr),
                 .pixel_aspect = av_guess_sample_aspect_ratio(container_.get(), stream_, nullptr),
                 .start = seconds(container_->start_time),
                 .duration = seconds(container_->duration)};
  // Where libav has seen too little of a stream, it gives the rate of its clock.
  constexpr double kMostFrameRate = 10'000;
  if (info.frame_rate.num <= 0 || info.frame_rate.den <= 0 || av_q2d(info.frame_rate) > kMostFrameRate)
    info.frame_rate = kUsualFrameRate;
  if (orientation_of(*stream_).transposed && info.pixel_aspect.num != 0)
    info.pixel_aspect = av_inv_q(info.pixel_aspect);
  return info;
}

void Demuxer::choose_streams(bool audio, VideoInfo& info) {
  for (AVStream* stream : std::span(container_->streams, container_->nb_streams)) {
    // A broadcast can announce a track that never comes, and so has no rate.
    if (audio && stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO && stream->codecpar->sample_rate > 0) {
      track_of_stream_[stream->index] = static_cast<int>(info.audio.size());
      info.audio.push_back(describe_audio(*stream));
    } else if (stream != stream_) {
      stream->discard = AVDISCARD_ALL;
    }
  }
}

}  // namespace tercel::media
