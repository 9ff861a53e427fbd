#include "devices/cpu/frame_reader.h"

#include <cmath>

#include "reference/reference.h"

namespace tercel::cpu {

void read_frame(const FrameJob& job, Range rows, Range columns, const Image& image) {
  FrameJob part = job;
  part.down.offset -= rows.begin;
  part.across.offset -= columns.begin;
  const Extent extent{rows.size(), columns.size(), count_of(job.channels)};
  const Tensor block = Tensor::borrow(reinterpret_cast<const std::uint32_t*>(&part), {1, FrameJob::words()});
  const Tensor dense(DType::f32, {1, extent.rows, extent.columns, extent.channels});
  reference::run(ReadFrames{extent.rows, extent.columns, extent.channels}, {&block, 1}, dense);
  supported_kernels().front().copy(Image::dense(dense.values<float>().data(), extent.columns, extent.channels),
                                   image.from(rows.begin, columns.begin, 0), extent);
}

void round_to_bytes(const float* from, int64_t count, std::uint8_t* to) {
  for (int64_t i = 0; i < count; ++i) to[i] = std::lrint(std::min(from[i] > 0 ? from[i] : 0, 255.0F));
}

}  // namespace tercel::cpu
