#include "media/reading/demuxer.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <thread>

#include "media/base/failure.h"
#include "media/libav/codec.h"

namespace tercel::media {
namespace {

VideoHeader::AudioTrack describe_audio(const AVStream& stream) {
  AVDictionary* metadata = nullptr;
  av_dict_copy(&metadata, stream.metadata, 0);
  VideoHeader::AudioTrack track{own(avcodec_parameters_alloc()), stream.time_base, stream.disposition,
                                Owned<AVDictionary>(metadata)};
  check(avcodec_parameters_copy(track.codec.get(), stream.codecpar), "read the audio");
  return track;
}

bool is_piped_mp4(const AVFormatContext& container) {
  return container.pb != nullptr && container.pb->seekable == 0 && av_match_name("mp4", container.iformat->name);
}

double seconds(std::int64_t time) { return time == AV_NOPTS_VALUE ? 0 : static_cast<double>(time) / AV_TIME_BASE; }

}  // namespace

/// Makes a call that reads packets. Demuxers return a file's early end as its end, and only log the difference.
template <class Call>
int Demuxer::demux(const Call& call) {
  const Complaint complaint(container_.get());
  const int status = call();
  if (is_at_end() && !complaint.text().empty()) cuts_.note_cut();
  return status;
}

Demuxer::Demuxer(Owned<AVFormatContext> container, streams::CutDetector cuts)
    : container_(std::move(container)), cuts_(std::move(cuts)) {
  demux([&] { return avformat_find_stream_info(container_.get(), nullptr); });
  const int index = av_find_best_stream(container_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
  if (index < 0 || (container_->streams[index]->disposition & AV_DISPOSITION_ATTACHED_PIC)) fail("{}", kUnknownFile);
  stream_ = container_->streams[index];

  VideoHeader header = describe_video();
  choose_streams(header);
  VideoTrack track{decoder_for(*stream_), own(avcodec_parameters_alloc()),
                   std::make_shared<VideoHeader>(std::move(header))};
  check(avcodec_parameters_copy(track.codec.get(), stream_->codecpar), "read the video");
  track_ = std::make_shared<VideoTrack>(std::move(track));
}

std::shared_ptr<AVPacket> Demuxer::read() {
  constexpr std::chrono::milliseconds kUntilDeviceIsAskedAgain{2};
  while (video_.empty()) {
    auto packet = own(av_packet_alloc());
    const int status = demux([&] { return av_read_frame(container_.get(), packet.get()); });
    if (status == AVERROR_EOF || (status < 0 && is_at_end() && cuts_.fault())) return nullptr;
    if (const AVIOInterruptCB& waiting = container_->interrupt_callback;
        status == AVERROR(EAGAIN) && waiting.callback != nullptr && !waiting.callback(waiting.opaque)) {
      std::this_thread::sleep_for(kUntilDeviceIsAskedAgain);
      continue;
    }
    if (status == AVERROR_INVALIDDATA && is_piped_mp4(*container_))
      fail("cannot read: the video is damaged, or has its index at the end, where a pipe cannot reach it");
    check(status, "read");
    sort(std::move(packet));
  }
  auto packet = std::static_pointer_cast<AVPacket>(video_.front());
  video_.pop_front();
  return packet;
}

void Demuxer::keep_audio(bool wanted) {
  keeps_audio_ = wanted;
  for (const auto& [stream, track] : track_of_stream_)
    container_->streams[stream]->discard = wanted ? AVDISCARD_DEFAULT : AVDISCARD_ALL;
}

void Demuxer::check_end() const {
  if (const auto fault = cuts_.fault()) fail("{}", *fault);
}

void Demuxer::sort(Owned<AVPacket> packet) {
  const bool is_corrupt = (packet->flags & AV_PKT_FLAG_CORRUPT) != 0;
  if (packet->stream_index == stream_->index) {
    if (packet->size == 0) return;
    std::ranges::move(cuts_.pass(std::shared_ptr<AVPacket>(std::move(packet)), is_corrupt), std::back_inserter(video_));
  } else if (is_corrupt && is_at_end()) {
    cuts_.note_cut();
  } else if (keeps_audio_ && track_of_stream_.contains(packet->stream_index)) {
    packet->stream_index = track_of_stream_[packet->stream_index];
    audio_.push_back(std::move(packet));
  }
}

VideoHeader Demuxer::describe_video() const {
  VideoHeader header{.time_base = stream_->time_base,
                     .frame_rate = av_guess_frame_rate(container_.get(), stream_, nullptr),
                     .start = seconds(container_->start_time),
                     .duration = seconds(container_->duration),
                     .description = StreamDescription::of(*stream_)};
  // Where libav has seen too little of a stream, it gives the rate of its clock.
  constexpr double kMostFrameRate = 10'000;
  if (header.frame_rate.num <= 0 || header.frame_rate.den <= 0 || av_q2d(header.frame_rate) > kMostFrameRate)
    header.frame_rate = kUsualFrameRate;
  return header;
}

void Demuxer::choose_streams(VideoHeader& header) {
  for (AVStream* stream : std::span(container_->streams, container_->nb_streams)) {
    // A broadcast can announce a track that never comes, and so has no rate.
    if (stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO && stream->codecpar->sample_rate > 0) {
      track_of_stream_[stream->index] = static_cast<int>(header.audio.size());
      header.audio.push_back(describe_audio(*stream));
    }
    if (stream != stream_) stream->discard = AVDISCARD_ALL;
  }
}

}  // namespace tercel::media
