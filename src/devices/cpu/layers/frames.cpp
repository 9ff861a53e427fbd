// An input that takes frames. It may start a chain, and then the image never exists as a whole.

#include <cstring>

#include "devices/cpu/frames/frame_reader.h"
#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

class FrameLayer final : public Layer {
 public:
  explicit FrameLayer(LayerSite& site) : kernels_(site.kernels()), epilogue_(site.epilogue(site.value().shape())) {
    // The frame is unknown, so the cost is that of two taps each way. Rows that pieces share are read twice.
    const Extent extent = extent_of(site.value().shape());
    traits_ = {.kernel = with_steps("read frames", epilogue_),
               .grain = {1, 1, extent.channels},
               .cost = 32.0 * extent.elements() / kernels_.lanes,
               .block_pixels = kLeastRows * extent.columns,
               .is_local = true};
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result,
               float* /*scratch*/) const override {
    FrameJob job;
    std::memcpy(static_cast<void*>(&job), operands[0].at(0, 0, 0), sizeof(job));
    if (epilogue_.is_idle()) return read_frame(job, box.rows, box.columns, result, kernels_);
    for_each_band(box, kernels_.cache_floats / 4, kLeastRows, [&](const Box& band) {
      read_frame(job, band.rows, band.columns, result, kernels_);
      epilogue_.apply(band, operands, result);
    });
  }

 private:
  static constexpr int64_t kLeastRows = 16;

  const Kernels& kernels_;
  Epilogue epilogue_;
};

}  // namespace

// Each image's job is one pixel, whose channels are its words.
std::unique_ptr<Layer> make_frame_reader(LayerSite& site) {
  site.read(0, {site.value().dim(0), 1, 1, FrameJob::words()}, LayerSite::Channels::adjacent);
  return std::make_unique<FrameLayer>(site);
}

}  // namespace tercel::cpu
