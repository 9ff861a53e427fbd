// Looking for outliers: numbers that the quick methods of convolution cannot take.
//
// Winograd's method leaves an error of about 1e-5 of a tile's largest input in all of the tile's results. So the
// largest number is compared with the median of the others. Zeros are left out of that, since sparse data is harmless,
// and so are numbers near the largest, since a mark for a missing value may fill most of an image.

#include "devices/cpu/steps/outlier_step.h"

#include <atomic>
#include <cstring>

#include "frames/frame_job.h"

namespace tercel::cpu {
namespace {

/// No picture of 8 bits goes beyond this, however it is normalised.
constexpr float kPictureLimit = 256;
/// How many times its median the largest number may be, up to that limit: a dark picture with a lamp in it, or a flat
/// one whose level is next to the mean that was subtracted, comes to a few hundred.
constexpr float kPictureContrast = 1024;
/// And beyond it. Normal noise comes to 8, and 65535 among depths of a few thousand millimetres to 20.
constexpr float kOtherContrast = 16;

/// Numbers in rows of equal length.
struct NumberRows {
  int64_t size() const { return count * length; }
  const float* at(int64_t index) const { return first + index / length * stride + index % length; }

  /// Calls `body` with each run of adjacent ones.
  void for_each_run(Range part, FunctionRef<void(std::span<const float>)> body) const {
    for (int64_t index = part.begin; index < part.end;) {
      const int64_t run = std::min(length - index % length, part.end - index);
      body({at(index), static_cast<size_t>(run)});
      index += run;
    }
  }

  const float* first;
  int64_t count;
  int64_t length;
  int64_t stride;
};

float peak_of(const NumberRows& numbers, const Kernels& kernels, Team& team) {
  constexpr int64_t kWorthAThread = 1 << 15;
  const int64_t tasks = std::clamp<int64_t>(numbers.size() / kWorthAThread, 1, team.size());
  std::atomic<float> peak = 0;
  team.for_each(tasks, [&](int64_t task, int /*member*/) {
    float own = 0;
    numbers.for_each_run(piece_of({0, numbers.size()}, task, tasks),
                         [&](std::span<const float> run) { own = std::max(own, kernels.largest_magnitude(run)); });
    for (float known = peak; own > known && !peak.compare_exchange_weak(known, own);) {
    }
  });
  return peak;
}

class OutlierStep final : public Step {
 public:
  OutlierStep(const Value& value, const View& view, int64_t images, const Kernels& kernels)
      : kernels_(kernels),
        origin_(value.origin()),
        type_(value.type()),
        buffer_(view.buffer),
        offset_(view.offset),
        images_(images),
        image_size_(view.shape.elements() / images),
        reads_frames_(value.as<ReadFrames>() != nullptr) {}

  void run(const Run& run) const override {
    for (int64_t image = 0; image < images_; ++image) {
      const Image numbers{reinterpret_cast<float*>(run.buffers[buffer_]), offset_ + image * image_size_, 0, 1, 1};
      const bool found = reads_frames_ ? frames_have_outliers(numbers.at(0, 0, 0), run.team)
                                       : has_outliers(numbers, {1, image_size_, 1}, kernels_, run.team);
      if (found) images_ > 1 ? run.outliers.note(image) : run.outliers.note_all();
    }
  }

  StepProfile describe() const override {
    return {.node = std::string(origin_), .kernel = "look for outliers", .output = to_string(type_)};
  }

  std::vector<BufferId> buffers() const override { return {buffer_}; }

 private:
  /// Only a frame of floats can have any, so others cost nothing.
  bool frames_have_outliers(const float* words, Team& team) const {
    for (int64_t first = 0; first < image_size_; first += FrameJob::words()) {
      FrameJob job;
      std::memcpy(static_cast<void*>(&job), words + first, sizeof(job));
      if (job.levels != Levels::raw) continue;
      const int64_t step = job.format.components[0].step;
      for (size_t index = 0; index < job.format.planes(); ++index) {
        const Plane& plane = job.planes[index];
        const Image whole{static_cast<float*>(const_cast<void*>(plane.data)), 0, plane.pitch / int64_t{sizeof(float)},
                          step, 1};
        const Extent region{job.down.length, job.across.length, step};
        if (has_outliers(whole.from(job.down.start, job.across.start, 0), region, kernels_, team)) return true;
      }
    }
    return false;
  }

  const Kernels& kernels_;
  std::string_view origin_;
  TensorType type_;
  BufferId buffer_;
  int64_t offset_;
  int64_t images_;
  int64_t image_size_;
  bool reads_frames_;
};

}  // namespace

bool has_outliers(const Image& image, const Extent& extent, const Kernels& kernels, Team& team) {
  const NumberRows numbers{image.at(0, 0, 0), extent.rows, extent.columns * extent.channels, image.row_stride};
  const float peak = peak_of(numbers, kernels, team);
  if (peak == 0 || peak == Finish::kInfinity) return peak != 0;

  int64_t others = 0;
  int64_t dwarfed = 0;
  const auto count = [&](std::span<const float> run) {
    others += kernels.count_smaller(run, peak / 2);
    dwarfed += kernels.count_smaller(run, peak / (peak <= kPictureLimit ? kPictureContrast : kOtherContrast));
  };
  // A sample shows the median, unless the data is so sparse that it has too few of the others. Steps of the golden
  // ratio fall in with no pattern of rows or channels.
  constexpr int64_t kSample = 128;
  constexpr int64_t kEnough = 24;
  if (numbers.size() > 16 * kSample) {
    std::array<float, kSample> sample;
    std::uint32_t place = 0;
    for (float& number : sample)
      number = *numbers.at(static_cast<int64_t>((place += 0x9E3779B9) * 0x1p-32 * numbers.size()));
    count(sample);
  }
  if (others < kEnough) {
    others = dwarfed = 0;
    numbers.for_each_run({0, numbers.size()}, count);
  }
  return others > 0 ? 2 * dwarfed > others : peak > kPictureLimit;
}

std::unique_ptr<Step> make_outlier_step(const Value& value, const View& view, int64_t images, const Kernels& kernels) {
  return std::make_unique<OutlierStep>(value, view, images, kernels);
}

}  // namespace tercel::cpu
