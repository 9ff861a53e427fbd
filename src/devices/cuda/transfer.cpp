#include "devices/cuda/transfer.h"

#include <algorithm>
#include <cstring>

#include "base/location.h"
#include "devices/cuda/layers/layer.h"
#include "frames/frame_job.h"

namespace tercel::cuda {
namespace {

bool is_on_host(const Tensor& tensor) { return is_host(tensor.buffer().location()); }

bool is_usable_in_place(const Tensor& tensor) {
  return !is_on_host(tensor) && reinterpret_cast<std::uintptr_t>(tensor.data()) % kAlignment == 0;
}

/// The rows of a plane, and the bytes of each, that hold the samples of a job's region.
struct Patch {
  Patch(const FrameJob& job, int plane) {
    constexpr int64_t kVector = 16;
    int64_t right = 0;
    for (const Component& part : job.format.components) {
      if (part.plane != plane) continue;
      const auto byte_of = [&](int64_t x) {
        return (part.offset + (x >> part.halved_across) * part.step) * job.format.sample_bytes();
      };
      left = std::min(left, byte_of(job.across.start) / kVector * kVector);
      const int64_t past_last = (job.has_alpha ? kAlpha.offset - part.offset + 1 : 1) * job.format.sample_bytes();
      right = std::max(right, byte_of(job.across.start + job.across.length - 1) + past_last);
      top = job.down.start >> part.halved_down;
      rows = ((job.down.start + job.down.length - 1) >> part.halved_down) - top + 1;
    }
    length = right - left;
    pitch = round_up(length, kVector);
  }

  int64_t top = 0;
  int64_t rows = 0;
  int64_t left = INT64_MAX;
  int64_t length = 0;
  int64_t pitch = 0;  ///< Once it is packed.
};

int planes_to_upload(const FrameJob& job) { return is_host(job.location) ? static_cast<int>(job.format.planes()) : 0; }

}  // namespace

std::byte* Transfer::upload(const Tensor& input) {
  std::byte* place = place_for(input);
  const size_t bytes = input.byte_size();
  if (!is_on_host(input)) {
    if (place != input.data()) queue_.copy(place, input.data(), bytes);
    return place;
  }
  // The GPU fetches one piece while the CPU pins the next.
  constexpr size_t kPiece = size_t{1} << 20;
  for (size_t done = 0; done < bytes; done += kPiece) {
    const size_t piece = std::min(kPiece, bytes - done);
    std::memcpy(pinned_.data() + done, input.data() + done, piece);
    queue_.copy(place + done, pinned_.data() + done, piece);
  }
  return place;
}

std::byte* Transfer::upload_frames(const Tensor& jobs) {
  const std::span given(reinterpret_cast<const FrameJob*>(jobs.data()), jobs.shape()[0]);
  const size_t first_pixel = round_up(given.size_bytes(), kAlignment);
  size_t bytes = first_pixel;
  for (const FrameJob& job : given) {
    for (int plane = 0; plane < planes_to_upload(job); ++plane) {
      const Patch patch(job, plane);
      bytes += patch.rows * patch.pitch;
    }
  }
  heap_.reserve(on_gpu_, Memory::device, bytes);
  heap_.reserve(pinned_, Memory::pinned, bytes);

  size_t next = first_pixel;
  for (size_t index = 0; index < given.size(); ++index) {
    FrameJob job = given[index];
    for (int plane = 0; plane < planes_to_upload(job); ++plane) {
      const Patch patch(job, plane);
      const auto [data, pitch] = job.planes[plane];
      for (int64_t row = 0; row < patch.rows; ++row) {
        std::memcpy(pinned_.data() + next + row * patch.pitch,
                    static_cast<const std::byte*>(data) + (patch.top + row) * pitch + patch.left, patch.length);
      }
      // Where the whole plane would start, so that the job keeps its coordinates.
      job.planes[plane] = {on_gpu_.data() + next - (patch.top * patch.pitch + patch.left), patch.pitch};
      next += patch.rows * patch.pitch;
    }
    std::memcpy(pinned_.data() + index * sizeof job, &job, sizeof job);
  }
  queue_.copy(on_gpu_.data(), pinned_.data(), bytes);
  return on_gpu_.data();
}

std::byte* Transfer::place_for(const Tensor& output) {
  if (is_usable_in_place(output)) return output.data();
  heap_.reserve(on_gpu_, Memory::device, output.byte_size());
  if (is_on_host(output)) heap_.reserve(pinned_, Memory::pinned, output.byte_size());
  return on_gpu_.data();
}

void Transfer::download(const Tensor& output) {
  if (is_usable_in_place(output)) return;
  queue_.copy(is_on_host(output) ? pinned_.data() : output.data(), on_gpu_.data(), output.byte_size());
}

void Transfer::finish_download(const Tensor& output) const {
  if (is_on_host(output)) std::memcpy(output.data(), pinned_.data(), output.byte_size());
}

}  // namespace tercel::cuda
