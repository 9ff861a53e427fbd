#pragma once

#include <memory>
#include <optional>
#include <string>

#include "media/reading/reader.h"
#include "output/answer.h"
#include "tercel/pipeline.h"

namespace tercel::cli {

using namespace media;

/// What travels from a source, past the model, to the output: a frame, or the source's end.
struct Item {
  std::size_t source = 0;
  std::shared_ptr<const VideoInfo> video;  ///< Null for a picture.
  AudioPackets audio;                      ///< What was read since the item before.

  std::shared_ptr<AVFrame> image;  ///< Null at the end.
  streams::PacketInfo info;
  Frame frame;                   ///< The image, if it is for the model. The others only go to the output.
  std::optional<Answer> answer;  ///< The model's, once it has run.
  std::int64_t generation = 0;   ///< The pipeline's.

  std::string fault;                ///< Why the model failed on the frame, or why the source ended early.
  std::int64_t damaged_frames = 0;  ///< At the end of a file.
};

/// Files take turns in stream 0, and each camera has the stream after its number among the sources.
/// An item that is not for the model passes with an empty frame, which fails at once and keeps its place in the order.
using ItemPipeline = Pipeline<Answer, Item>;

}  // namespace tercel::cli
