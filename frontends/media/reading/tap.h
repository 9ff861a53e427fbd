#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>

#include "media/reading/frame_source.h"

namespace tercel::media {

/// What a writer gets from a reader besides the frames, which go through the program. Each may have its own thread.
class Tap {
 public:
  /// Stands for the end, among the frames' indices.
  static constexpr std::int64_t kEnd = INT64_MAX;

  Tap(bool is_camera, bool wants_audio) : is_camera_(is_camera), wants_audio_(wants_audio) {}

  bool is_camera() const { return is_camera_; }
  bool wants_audio() const { return wants_audio_; }

  /// `audio` is what was read on the way to the frame `index`.
  void put(std::shared_ptr<const VideoHeader> header, const AudioPackets& audio, std::int64_t index) {
    const std::scoped_lock lock(mutex_);
    header_ = std::move(header);
    if (index != kEnd) last_frame_ = index;
    if (!wants_audio_) return;
    for (const Owned<AVPacket>& packet : audio) audio_.emplace_back(index, own(av_packet_clone(packet.get())));
  }

  /// Null for a picture, and before the first frame.
  std::shared_ptr<const VideoHeader> header() const {
    const std::scoped_lock lock(mutex_);
    return header_;
  }

  /// The index of the last frame that the reader has given.
  std::int64_t last_frame() const {
    const std::scoped_lock lock(mutex_);
    return last_frame_;
  }

  AudioPackets take_audio_up_to(std::int64_t index) {
    const std::scoped_lock lock(mutex_);
    AudioPackets packets;
    for (; !audio_.empty() && audio_.front().first <= index; audio_.pop_front())
      packets.push_back(std::move(audio_.front().second));
    return packets;
  }

 private:
  const bool is_camera_;
  const bool wants_audio_;
  mutable std::mutex mutex_;
  std::shared_ptr<const VideoHeader> header_;
  std::int64_t last_frame_ = 0;
  std::deque<std::pair<std::int64_t, Owned<AVPacket>>> audio_;
};

}  // namespace tercel::media
