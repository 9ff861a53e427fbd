#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "answer.h"
#include "media/reader.h"
#include "sources.h"

namespace tercel::cli {

/// What travels from a source, past the model, to the output: a frame, or the source's end.
struct Item {
  std::size_t source = 0;
  std::shared_ptr<const VideoInfo> video;  ///< Null for a picture.
  AudioPackets audio;                      ///< What was read since the item before.

  std::shared_ptr<AVFrame> image;  ///< Null at the end.
  std::int64_t index = 0;
  Frame frame;                   ///< The image, if it is for the model. The others only go to the output.
  std::optional<Answer> answer;  ///< The model's, once it has run.

  std::string fault;       ///< Why the model failed on the frame, or why the source ended early.
  int damaged_frames = 0;  ///< At the end.

  double timestamp() const;
};

/// Reads one source into items. The last of them is its end, whatever happens.
class Feed {
 public:
  /// Starts to open the source, which for a picture is all the work, on a thread of its own. The model gets one frame
  /// in `every`.
  Feed(const Source& source, std::size_t number, int every, const ReadOptions& options);

  Item next();

 private:
  void read_frame(Item& item);

  const Source& source_;
  std::size_t number_;
  int every_;
  std::future<std::unique_ptr<Reader>> opening_;
  std::unique_ptr<Reader> reader_;
  std::int64_t frames_ = 0;
};

}  // namespace tercel::cli
