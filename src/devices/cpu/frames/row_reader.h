#pragma once

#include <optional>

#include "devices/cpu/frames/picker.h"
#include "devices/cpu/frames/tap_table.h"

namespace tercel::cpu {

/// The first of the two passes: makes a row of a frame into planes of levels, resized along the row.
class RowReader {
 public:
  virtual ~RowReader() = default;

  /// For columns that are not padding. It does nothing if these and the job's geometry are the same as last time.
  void plan(const FrameJob& job, Range columns) {
    const Key key{job.format, job.color, job.channels, job.levels, job.has_alpha, job.across, columns};
    if (key_ == key) return;
    key_.reset();
    table_.assign(job.across, columns);
    count_ = round_up(columns.size(), kPixelGrain);
    planes_ = job.reads_one_component() ? 1 : count_of(job.channels);
    plan_taps(job);
    key_ = key;
  }

  /// A grey frame gives one, however many channels the image has. Three are in the order R, G, B.
  int planes() const { return planes_; }
  int64_t plane_floats() const { return count_; }

  /// `later` is a row that will be read soon.
  virtual void read(const PixelKernels& kernels, const FrameJob& job, int y, int later, float* to) = 0;

 protected:
  virtual void plan_taps(const FrameJob& job) = 0;

  /// At least this much, of which no byte is undefined.
  void reserve_scratch(size_t bytes) {
    if (bytes > scratch_.size()) std::ranges::fill_n((scratch_ = Buffer::allocate(bytes)).data(), bytes, std::byte());
  }
  std::uint8_t* scratch() const { return reinterpret_cast<std::uint8_t*>(scratch_.data()); }

  TapTable table_;
  int64_t count_ = 0;  ///< Of columns, rounded up to the grain.
  int planes_ = 0;
  std::vector<int> pixels_;
  PixelPicker picker_;

 private:
  struct Key {
    FormatTraits format;
    ColorSpace color;
    Channels channels;
    Levels levels;
    bool has_alpha;
    AxisFit across;
    Range columns;

    friend bool operator==(const Key&, const Key&) = default;
  };

  std::optional<Key> key_;
  Buffer scratch_;
};

}  // namespace tercel::cpu
