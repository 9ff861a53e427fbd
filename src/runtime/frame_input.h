#pragma once

// Inputs that take frames. Each becomes a source node ahead of the model's own, which lowers to `ReadFrames`.

#include <span>
#include <string_view>
#include <vector>

#include "frames/frame_job.h"
#include "runtime/network_state.h"

namespace tercel {

struct FrameInput {
  size_t index;  ///< Among the network's inputs.
  Preprocess preprocess;
  int64_t batch;  ///< Or `kDynamic`.
  EdgeId jobs;

  /// Unless the port fixes the images' size, this edge brings an empty tensor whose shape says it. Plans are kept by
  /// shapes, so each size gets its own.
  EdgeId size;
};
using FrameInputs = std::vector<FrameInput>;

/// Rewires the network's graph, which nothing else may share. Its ports stay as they are.
FrameInput attach(Network::State& network, std::string_view name, const Preprocess& settings);

inline TensorType jobs_type(int64_t batch) { return {DType::u32, {batch, FrameJob::words()}}; }

/// One request's frames for one input, and the block that describes them to the device.
class FrameBatch {
 public:
  explicit FrameBatch(const FrameInput& input) : input_(&input) {}

  /// If this throws, nothing has changed.
  void assign(std::span<const FrameRegion> frames);
  void clear() { frames_.clear(); }
  bool empty() const { return frames_.empty(); }

  void put_on(std::span<Datum> edges) const;
  bool overlaps(const Tensor& tensor) const;

 private:
  const FrameInput* input_;
  std::vector<FrameRegion> frames_;
  std::vector<FrameJob> jobs_;
  std::vector<FrameJob> next_jobs_;  ///< Kept for its memory.
  Shape shape_;
};

}  // namespace tercel
