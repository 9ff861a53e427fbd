#pragma once

#include "quantize/samples.h"
#include "vision/recipe/other_inputs.h"

namespace tercel::quantize {

/// Makes samples of pictures, as a task would, and says how in a model's metadata.
class PictureSampler {
 public:
  PictureSampler(const Network& network, const std::filesystem::path& path, std::optional<Task> task,
                 const TaskOptions& options);

  const Recipe& recipe() const { return recipe_; }

  Sample operator()(const FrameRegion& picture);

  /// Has the document need no settings, and none of the files beside the original.
  void add_metadata(Document& document) const;

 private:
  Sample tile_of(const FrameRegion& picture);

  Recipe recipe_;
  OtherInputs other_inputs_;
  std::minstd_rand random_;
};

}  // namespace tercel::quantize
