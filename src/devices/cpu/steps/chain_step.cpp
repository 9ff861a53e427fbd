// Running a chain of layers strip by strip.
//
// Each thread keeps a window on every inner result: the rows that the current strip needs. Going on to the next strip,
// it keeps the rows that both need, so nothing is computed twice except where a thread starts. Images too wide for even
// a low strip to fit the cache are cut into columns first.

#include <cstring>
#include <functional>
#include <numeric>

#include "devices/cpu/plan/chain.h"

namespace tercel::cpu {
namespace {

using Ranges = std::array<Range, kMaxChainLength>;

/// Rows or columns.
struct Axis {
  int64_t Extent::* size;
  Window Layer::Traits::* window;
  std::vector<Range> Layer::Traits::* sources;

  /// What a layer reads of its first operand.
  Range reach(const Layer::Traits& layer, Range results) const {
    const std::vector<Range>& table = layer.*sources;
    return table.empty() ? reach_of(layer.*window, results)
                         : Range{table[results.begin].begin, table[results.end - 1].end};
  }
};
constexpr Axis kRows{&Extent::rows, &Layer::Traits::rows, &Layer::Traits::row_sources};
constexpr Axis kColumns{&Extent::columns, &Layer::Traits::columns, &Layer::Traits::column_sources};

/// What a thread has in its windows. It lies at the start of the thread's scratch memory.
struct alignas(64) Progress {
  int64_t next_task = -1;
  Ranges columns;
  Ranges rows;
  /// The row at the start of each window. Kept rows move up only once the new ones would not fit below them.
  std::array<int64_t, kMaxChainLength> top{};
};

class ChainStep final : public Step {
 public:
  ChainStep(std::vector<PlacedLayer> layers, std::vector<std::vector<int>> sources, const Cores& cores)
      : layers_(std::move(layers)), sources_(std::move(sources)), last_(static_cast<int>(layers_.size()) - 1) {
    choose_strips(cores);
    const Ranges rows = largest_needs(kRows, strips_);
    const Ranges columns = largest_needs(kColumns, bands_);
    int64_t own_scratch = 0;
    floats_ = sizeof(Progress) / sizeof(float);
    for (int i = 0; i <= last_; ++i) {
      heights_[i] = rows[i].size();
      own_scratch = std::max(own_scratch, layers_[i].layer->traits().scratch_floats);
      window_offsets_.push_back(floats_);
      floats_ += i < last_ ? round_up(rows[i].size() * columns[i].size() * pixel_bytes(i), 64) / 4 : own_scratch;
    }
  }

  void run(const Run& run) const override {
    for (int member = 0; member < run.team.size(); ++member) new (run.scratch_of(member)) Progress;
    run.team.for_each(
        layers_[last_].result.batch.elements() * bands_ * strips_,
        [&](int64_t task, int member) { compute_strip(task, run, run.scratch_of(member)); }, restart_strips_,
        threads_worth(cost()));
  }

  double cost() const override {
    return std::transform_reduce(layers_.begin(), layers_.end(), 0.0, std::plus(), std::mem_fn(&PlacedLayer::cost));
  }

  StepProfile describe() const override {
    StepProfile all = layers_[0].describe();
    for (int i = 1; i <= last_; ++i) {
      const StepProfile next = layers_[i].describe();
      all.kernel += " > " + next.kernel;
      all.output = next.output;
      all.flops += next.flops;
    }
    return all;
  }

  std::vector<BufferId> buffers() const override {
    std::vector<BufferId> used{layers_[last_].result.buffer};
    for (int i = 0; i <= last_; ++i) {
      for (size_t j = 0; j < sources_[i].size(); ++j) {
        if (sources_[i][j] < 0) used.push_back(layers_[i].operands[j].buffer);
      }
    }
    return used;
  }

  std::vector<BufferId> spent_buffers() const override { return layers_[last_].spent_buffers(); }
  int64_t scratch_floats() const override { return floats_; }

 private:
  int64_t size_of(int layer, Axis axis) const { return layers_[layer].result.extent.*axis.size; }
  int64_t pixel_bytes(int layer) const {
    return layers_[layer].result.extent.channels * tercel::size_of(layers_[layer].result.dtype);
  }
  int64_t grain_of(int layer, Axis axis) const { return layers_[layer].layer->traits().grain.*axis.size; }

  Range piece(Axis axis, int64_t index, int64_t count) const {
    return piece_of({0, size_of(last_, axis)}, index, count, grain_of(last_, axis));
  }

  /// Works back from `goal`, a part of the last result, to what each layer must compute for it: that is `missing`.
  /// `held` is what the windows have, and becomes what they will have. A window is always one range that ends at a
  /// multiple of the layer's grain or at the image's end. If it reaches the start of what is needed, only its
  /// continuation is missing; otherwise it starts afresh. So a window never holds more than a fresh start needs.
  void trace(Axis axis, Range goal, Ranges& held, Ranges& missing) const {
    Ranges needed{};
    needed[last_] = goal;
    held[last_] = {};
    for (int i = last_; i >= 0; --i) {
      missing[i] = {};
      if (needed[i].empty()) continue;
      const int64_t grain = grain_of(i, axis);
      const int64_t end = std::min(round_up(needed[i].end, grain), size_of(i, axis));
      const bool continues = !held[i].empty() && needed[i].begin >= held[i].begin && needed[i].begin <= held[i].end;
      missing[i] = {continues ? held[i].end : needed[i].begin / grain * grain, end};
      held[i] = {continues ? needed[i].begin : missing[i].begin, std::max(end, missing[i].begin)};
      for (size_t j = 0; j < sources_[i].size() && !missing[i].empty(); ++j) {
        const int source = sources_[i][j];
        if (source < 0) continue;
        const Range wanted = j == 0 ? axis.reach(layers_[i].layer->traits(), missing[i]) : missing[i];
        const Range read = wanted.within({0, size_of(source, axis)});
        Range& all = needed[source];
        if (!read.empty())
          all = all.empty() ? read : Range{std::min(all.begin, read.begin), std::max(all.end, read.end)};
      }
    }
  }

  Ranges needs(Axis axis, Range goal) const {
    Ranges held{};
    Ranges missing;
    trace(axis, goal, held, missing);
    return held;
  }

  Ranges largest_needs(Axis axis, int64_t pieces) const {
    Ranges largest{};
    for (int64_t index = 0; index < pieces; ++index) {
      const Ranges all = needs(axis, piece(axis, index, pieces));
      for (int i = 0; i < last_; ++i) largest[i].end = std::max(largest[i].end, all[i].size());
    }
    return largest;
  }

  /// The size of the windows for a part in the middle of the result, when the windows have only just slid.
  int64_t window_bytes(int64_t strips, int64_t bands) const {
    Ranges rows = needs(kRows, piece(kRows, std::max<int64_t>(strips / 2 - 1, 0), strips));
    Ranges missing;
    trace(kRows, piece(kRows, strips / 2, strips), rows, missing);
    const Ranges columns = needs(kColumns, piece(kColumns, bands / 2, bands));
    int64_t bytes = 0;
    for (int i = 0; i < last_; ++i) bytes += rows[i].size() * columns[i].size() * pixel_bytes(i);
    return bytes;
  }

  /// How far past the middle the first layer goes for the first half of the last, in the last one's pixels.
  int64_t overlap(Axis axis) const {
    const Range half = piece(axis, 0, 2);
    return needs(axis, half)[0].end * size_of(last_, axis) / size_of(0, axis) - half.end;
  }

  void choose_strips(const Cores& cores) {
    const int64_t room = cores.cache_bytes * 3 / 4;
    // Lower strips would spend their time on moving the rows that they share, and narrower bands on their overlap.
    constexpr int64_t kLowest = 2;
    const int64_t narrowest = std::max<int64_t>(96, 16 * overlap(kColumns));
    const int64_t most_strips = std::max<int64_t>(size_of(last_, kRows) / round_up(kLowest, grain_of(last_, kRows)), 1);
    const int64_t most_bands = std::max<int64_t>(size_of(last_, kColumns) / narrowest, 1);
    const int64_t sharers = cores.on_each_of(layers_[last_].result.batch.elements());
    bands_ = std::min(ceil_div(window_bytes(most_strips, 1), room), most_bands);
    for (strips_ = std::min(sharers, most_strips); strips_ < most_strips && window_bytes(strips_, bands_) > room;) {
      strips_ = std::min(round_up(strips_ + 1 + strips_ / 8, sharers), most_strips);
    }
    bands_ = std::max<int64_t>(bands_, 1);
    restart_strips_ = 1 + std::max<int64_t>(overlap(kRows), 0) * strips_ / size_of(last_, kRows);
  }

  void compute_strip(int64_t task, const Run& run, float* scratch) const {
    Progress& progress = *std::launder(reinterpret_cast<Progress*>(scratch));
    const int64_t strip = task % strips_;
    if (task != progress.next_task || strip == 0) {
      progress.columns = needs(kColumns, piece(kColumns, task / strips_ % bands_, bands_));
      progress.rows = {};
    }
    progress.next_task = task + 1;
    Ranges missing;
    trace(kRows, piece(kRows, strip, strips_), progress.rows, missing);

    const int64_t image = task / strips_ / bands_;
    std::array<Image, kMaxChainLength> results;
    for (int i = 0; i <= last_; ++i) {
      const PlacedLayer& placed = layers_[i];
      const Range rows = progress.rows[i];
      const Range columns = progress.columns[i];
      if (i == last_) {
        results[i] = placed.result.at(run.buffers, image);
      } else {
        const Image window = Image::dense(scratch + window_offsets_[i], columns.size(), placed.result.extent.channels);
        const int64_t kept = rows.size() - std::max<int64_t>(missing[i].size(), 0);
        int64_t& top = progress.top[i];
        if (kept <= 0) {
          top = rows.begin;
        } else if (rows.end - top > heights_[i]) {
          const int64_t row_bytes = columns.size() * pixel_bytes(i);
          std::memmove(window.data, window.corner(1) + (rows.begin - top) * row_bytes, kept * row_bytes);
          top = rows.begin;
        }
        results[i] = window.from(-top, -columns.begin, 0);
      }
      if (missing[i].empty() || columns.empty()) continue;

      std::array<Image, Epilogue::kMaxOperands> operands;
      for (size_t j = 0; j < placed.operands.size(); ++j) {
        const int source = sources_[i][j];
        operands[j] = source < 0 ? placed.operands[j].at(run.buffers, image)
                                 : results[source].from(0, 0, placed.operands[j].first.origin);
      }
      placed.compute(run.outliers, image, {missing[i], columns, {0, placed.result.extent.channels}},
                     {operands.data(), placed.operands.size()}, results[i], scratch + window_offsets_[last_]);
    }
  }

  std::vector<PlacedLayer> layers_;
  std::vector<std::vector<int>> sources_;
  int last_;
  int64_t strips_ = 1;
  int64_t bands_ = 1;
  /// Fewer strips than this are not worth filling the windows for.
  int64_t restart_strips_ = 1;
  /// In a thread's scratch memory. The last layer has no window, and its entry is for what the layers use themselves.
  std::vector<int64_t> window_offsets_;
  int64_t floats_ = 0;
  std::array<int64_t, kMaxChainLength> heights_{};  ///< How many rows each window has room for.
};

}  // namespace

std::unique_ptr<Step> make_chain_step(std::vector<PlacedLayer> layers, std::vector<std::vector<int>> sources,
                                      const Cores& cores) {
  return std::make_unique<ChainStep>(std::move(layers), std::move(sources), cores);
}

}  // namespace tercel::cpu
