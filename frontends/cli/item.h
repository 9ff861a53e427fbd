#pragma once

#include <memory>
#include <optional>
#include <string>

#include "output/answer.h"
#include "tercel/media.h"
#include "tercel/pipeline.h"

namespace tercel::cli {

/// What travels from a source, past the model, to the output: a frame, or the source's end.
struct Item {
  std::size_t source = 0;
  std::optional<media::VideoInfo> video;  ///< Nothing for a picture.
  std::shared_ptr<media::Writer> writer;  ///< The source's, if it has an output.

  std::optional<media::SourceFrame> frame;  ///< Nothing at the end.
  bool is_for_model = false;                ///< The other frames only go to the output.
  std::optional<Answer> answer;             ///< The model's, once it has run.

  std::string fault;                ///< Why the model failed on the frame, or why the source ended early.
  std::int64_t damaged_frames = 0;  ///< At the end of a file.
};

/// Files take turns in stream 0, and each camera has the stream after its number among the sources.
/// An item that is not for the model passes with an empty frame, which fails at once and keeps its place in the order.
using ItemPipeline = Pipeline<Answer, Item>;

}  // namespace tercel::cli
