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

  Sample operator()(const FrameRegion& picture) const;

  /// Has the document need no settings, and none of the files beside the original.
  void add_metadata(Document& document, bool states_task) const;

 private:
  Sample tile_of(const FrameRegion& picture) const;

  Recipe recipe_;
  OtherInputs other_inputs_;
};

}  // namespace tercel::quantize
