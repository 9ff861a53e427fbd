#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "media/reading/frame_source.h"
#include "media/reading/tap.h"
#include "streams/stream.h"
#include "tercel/media/reader.h"

namespace tercel::media {

/// A nested class would be exported along with the outer one.
struct [[gnu::visibility("hidden")]] Reader::State {
  State(const ReadOptions& given, std::string default_name);
  ~State();

  std::optional<SourceFrame> read();

  /// The reader serves it for as long as it lives.
  std::shared_ptr<Tap> add_tap(bool wants_audio);

  ReadOptions options;  ///< With the name and the threads filled in.

  // One of these is the source.
  std::optional<std::string> path;
  std::span<const std::byte> bytes;
  std::shared_ptr<streams::Stream> camera;

  std::atomic<bool> stopped = false;
  std::optional<VideoInfo> video;
  std::int64_t damaged_frames = 0;

 private:
  std::unique_ptr<FrameSource> open();
  void complete(SourceFrame& frame);

  struct Generation {
    int width = 0;
    int height = 0;
    std::int64_t of_source = 0;

    bool operator==(const Generation&) const = default;
  };

  std::unique_ptr<FrameSource> source_;
  bool has_begun_ = false;
  std::vector<std::weak_ptr<Tap>> taps_;
  Generation generation_;
  std::int64_t generation_number_ = -1;
};

}  // namespace tercel::media
