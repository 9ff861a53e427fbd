#include "devices/cpu/frames/float_rows.h"

namespace tercel::cpu {

void FloatRows::plan_taps(const FrameJob& job) {
  // Only the axis decides, since the two ways round differently. A run has zero weights, which raw NaN would spoil.
  constexpr int kLeastShrinking = 3;
  const bool has_runs = job.levels == Levels::fine && widens(job.across.filter) &&
                        job.across.length >= kLeastShrinking * job.across.resized;
  run_ = has_runs ? round_up(table_.widest(), kPixelGrain) : 0;
  has_runs ? plan_runs() : plan_weights(job);
  picker_.plan(pixels_, job);
  picked_ = std::ssize(pixels_);
  stride_ = picked_ + (job.format.sample == SampleType::f32 ? 0 : kPickSlack);
  reserve_scratch((4 * stride_ + 3 * picked_) * sizeof(float));  // The components, and then their levels.
}

void FloatRows::plan_runs() {
  table_.list_reach(round_up(table_.reach().size() + run_, kPixelGrain), pixels_);
  firsts_.resize(count_);
  weights_.resize(count_ * run_);
  for (int64_t x = 0; x < count_; ++x) {
    firsts_[x] = static_cast<int>(table_.first(std::min(x, table_.size() - 1)) - table_.reach().begin);
    for (int64_t tap = 0; tap < run_; ++tap)
      weights_[x * run_ + tap] = static_cast<float>(table_.weight_or_zero(x, tap));
  }
}

// For grey from raw floats, the three components follow one another as if they were further taps.
void FloatRows::plan_weights(const FrameJob& job) {
  table_.list_pixels(table_.widest(), count_, 1, pixels_);
  const bool to_grey = job.levels == Levels::raw && planes_ == 1 && !job.reads_one_component();
  weights_.clear();
  for (int c = 0; c < (to_grey ? 3 : 1); ++c) {
    for (int64_t i = 0; i < table_.widest() * count_; ++i)
      weights_.push_back(static_cast<float>(table_.weight_or_zero(i % count_, i / count_) * (to_grey ? kGrey[c] : 1)));
  }
}

void FloatRows::read(const PixelKernels& kernels, const FrameJob& job, int y, int later, float* to) {
  picker_.pick(kernels, job, y, later, scratch(), stride_ * job.format.sample_bytes());
  auto* levels = reinterpret_cast<float*>(scratch());
  if (job.levels == Levels::fine) {
    levels += 4 * stride_;
    kernels.to_levels(
        {job.to_levels, job.background, job.format.sample, scratch(), stride_, picker_.components(), planes_, picked_},
        levels);
  }
  for (int c = 0; c < planes_; ++c) {
    const std::span plane(to + c * count_, count_);
    run_ != 0 ? kernels.weigh_runs(levels + c * picked_, firsts_.data(), weights_, plane)
              : kernels.weigh_floats(levels + c * picked_, weights_, plane);
  }
}

}  // namespace tercel::cpu
