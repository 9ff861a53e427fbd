#include "input/camera.h"

#include <pthread.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <thread>
#include <utility>

#include "failure.h"
#include "media/cameras/receiver.h"
#include "media/libav/frames.h"
#include "media/reading/selective_decoder.h"

namespace tercel::cli {
namespace {

constexpr AVRational kTimeBase{1, 90'000};

/// The time of a recording, which goes on across connections and jumps by as much as has really passed.
class RecordingClock {
 public:
  /// Returns whether the frame begins an epoch.
  bool stamp(AVFrame& image, const streams::PacketInfo& info) {
    const bool begins = !last_ || info.epoch != last_->epoch;
    if (begins) offset_ = (last_ ? last_->time + offset_ + (info.arrived - last_->arrived) : 0) - info.time;
    image.pts = std::llround((info.time + offset_) / av_q2d(kTimeBase));
    last_ = info;
    return begins;
  }

 private:
  std::optional<streams::PacketInfo> last_;
  double offset_ = 0;
};

std::shared_ptr<const VideoInfo> describe_recording(const VideoInfo& source, double fps) {
  const bool is_thinned = fps > 0 && fps < av_q2d(source.frame_rate);
  return std::make_shared<VideoInfo>(VideoInfo{.time_base = kTimeBase,
                                               .frame_rate = is_thinned ? av_d2q(fps, 1000) : source.frame_rate,
                                               .pixel_aspect = source.pixel_aspect,
                                               .live = true});
}

/// It is never waited for, since libav cannot be interrupted in a pipe or in looking up a host.
void start_receiving(std::shared_ptr<streams::Stream> stream) {
  std::thread([stream = std::move(stream)] {
    pthread_setname_np(pthread_self(), "tercel-receive");
    // A connection that breaks is not the reader of standard output leaving.
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    receive(*stream);
  }).detach();
}

void decode(streams::Stream& stream, std::size_t number, double fps, int threads, ItemPipeline& pipeline) {
  const int pipeline_stream = static_cast<int>(number) + 1;
  SelectiveDecoder decoder(stream, threads);
  RecordingClock clock;
  std::shared_ptr<const VideoInfo> video;
  // Room comes first, so that the frame which is chosen then is the freshest.
  while (pipeline.has_room({}, pipeline_stream, ItemPipeline::kForever)) {
    const std::optional<streams::Stream::Step> step = stream.take(true);
    if (!step) break;
    for (auto& [image, info] : decoder.follow(*step)) {
      if (!video) video = describe_recording(*decoder.track().info, fps);
      if (clock.stamp(*image, info)) pipeline.restart(pipeline_stream);
      Item item{.source = number, .video = video, .image = std::move(image), .info = info};
      Frame frame = item.frame = as_frame(item.image);
      if (!pipeline.submit(std::move(frame), std::move(item), pipeline_stream)) return;
    }
  }
  const streams::Status status = stream.status();
  if (status.state == "failed") fail("{}", status.error);
  if (!video) fail("no frame can be decoded");
}

}  // namespace

void read_camera(const Source& source, std::size_t number, double fps, int threads, ItemPipeline& pipeline) {
  pthread_setname_np(pthread_self(), "tercel-decode");
  Item end{.source = number};
  end.fault = fault_of([&] {
    start_receiving(source.stream);
    decode(*source.stream, number, fps, threads, pipeline);
  });
  source.stream->end(end.fault);
  pipeline.submit({}, std::move(end), static_cast<int>(number) + 1);
}

}  // namespace tercel::cli
