#pragma once

#include <filesystem>
#include <memory>

#include "tercel/export.h"
#include "tercel/frame.h"
#include "tercel/recipe.h"

namespace tercel {

/// Makes a picture from a picture, of the same size or a whole number of times as large: denoising, super-resolution
/// and the like. Any number of threads may use one filter; copies share it.
///
/// The frame is never resized. A model of fixed size gets overlapping tiles, and one of any size the whole frame. One
/// with a single channel gets luma, and chroma is scaled beside it. A second, larger input gets a bicubic enlargement.
///
///     const tercel::Filter enlarge("espcn.onnx");
///     const tercel::Frame large = enlarge(frame);
class TERCEL_API Filter {
 public:
  explicit Filter(const std::filesystem::path& path, const TaskOptions& options = {});

  /// `path` is the network's file, or empty if it has none.
  Filter(Network network, const std::filesystem::path& path, const TaskOptions& options = {});

  /// A new frame with the source's format, color space, alpha, range and shape of pixels. Only a grey frame that the
  /// model colors becomes `rgb` or the like, and HDR and wide gamuts become standard video.
  Frame operator()(const Frame& source) const;

  /// The same into the caller's frame, of any format, which is `scale()` times as wide and high. It may be `source`.
  void operator()(const Frame& source, const Frame& target) const;

  int scale() const;

  /// What the model is given for the frame's first tile. For other tasks, that is `recipe().preprocess()(source)`.
  Tensor input(const Frame& source) const;

  const Recipe& recipe() const;
  const Model& model() const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace tercel
