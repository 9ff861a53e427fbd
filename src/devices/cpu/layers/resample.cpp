// Resizing, a row at a time: the input rows that it needs are blended into one, and that is blended along its length.
// Where channels leave lanes empty and rows are added, it is quicker the other way round.

#include <cstring>

#include "devices/cpu/layers/layers.h"

namespace tercel::cpu {
namespace {

struct Table {
  Table() = default;
  Table(const LayerSite& site, int position)
      : indices(site.weights().get(site.value().operand(1 + 2 * position))),
        weights(site.weights().get(site.value().operand(2 + 2 * position))),
        taps(indices.shape()[1]) {}

  const std::int32_t* indices_of(int64_t place) const {
    return reinterpret_cast<const std::int32_t*>(indices.data()) + place * taps;
  }
  const float* weights_of(int64_t place) const { return reinterpret_cast<const float*>(weights.data()) + place * taps; }

  /// For each place, a range that has its taps. No range begins or ends before the one before it.
  std::vector<Range> sources() const {
    std::vector<Range> all(indices.shape()[0]);
    for (int64_t place = 0; place < std::ssize(all); ++place) {
      const auto [first, last] = std::ranges::minmax(std::span(indices_of(place), taps));
      all[place] = {first, std::max<int64_t>(last + 1, place > 0 ? all[place - 1].end : 0)};
    }
    for (size_t place = all.size() - 1; place > 0; --place)
      all[place - 1].begin = std::min(all[place - 1].begin, all[place].begin);
    return all;
  }

  Tensor indices;
  Tensor weights;
  int64_t taps = 0;  ///< None for an axis that stays as it is.
};

class Resampling final : public Layer {
 public:
  Resampling(LayerSite& site, const Shape& input, const Shape& result, Table rows, Table columns)
      : kernels_(site.kernels()),
        epilogue_(site.epilogue(result)),
        input_(extent_of(input)),
        rows_(std::move(rows)),
        columns_(std::move(columns)),
        has_bytes_(site.value().dtype() == DType::u8) {
    const Extent extent = extent_of(result);
    widens_first_ = !has_bytes_ && rows_.taps > 0 && rows_.taps <= kMostKeptRows && extent.rows > input_.rows &&
                    extent.channels % kernels_.lanes != 0;
    traits_ = {.kernel = with_steps("resample", epilogue_),
               .grain = {1, 1, extent.channels},
               .cost = 3.0 * extent.pixels() * columns_.taps * ceil_div(extent.channels, kernels_.lanes),
               .block_pixels = extent.columns * (widens_first_ ? 8 : 1),
               .scratch_floats = widens_first_    ? rows_.taps * extent.columns * extent.channels
                                 : rows_.taps > 1 ? input_.columns * input_.channels
                                                  : 0,
               .is_local = input == site.value().operand(0).shape(),
               .rows = {.size = std::max<int64_t>(rows_.taps, 1)},
               .columns = {.size = columns_.taps},
               .row_sources = rows_.taps > 0 ? rows_.sources() : std::vector<Range>(),
               .column_sources = columns_.sources()};
    // A table that wraps around or goes backwards reads far and wide.
    constexpr int64_t kMostReach = 32;
    const auto is_wide = [&](const Range& sources) { return sources.size() > kMostReach; };
    if (std::ranges::any_of(traits_.row_sources, is_wide) || std::ranges::any_of(traits_.column_sources, is_wide))
      traits_.is_local = false;
  }

  void compute(const Box& box, std::span<const Image> operands, const Image& result, float* scratch) const override {
    KeptRows kept;
    kept.fill(-1);
    for (int64_t y = box.rows.begin; y < box.rows.end; ++y) {
      if (widens_first_) {
        const Image rows = Image::dense(scratch, box.columns.size(), input_.channels).from(0, -box.columns.begin, 0);
        const KeptRows places = keep_rows(y, box.columns, operands[0], rows, kept);
        blend_rows(rows, places.data(), y, box.columns, result.from(y, 0, 0));
      } else {
        widen(blended_row(y, box.columns, operands[0], scratch), box.columns, result.from(y, 0, 0));
      }
      epilogue_.apply({{y, y + 1}, box.columns, box.channels}, operands, result);
    }
  }

 private:
  static constexpr int kMostKeptRows = 4;
  using KeptRows = std::array<std::int32_t, kMostKeptRows>;

  void widen(const Image& row, Range columns, const Image& to) const {
    if (!has_bytes_) {
      return kernels_.interpolate({row.at(0, 0, 0), row.pixel_stride, columns_.indices_of(columns.begin),
                                   columns_.weights_of(columns.begin), columns_.taps, to.at(0, columns.begin, 0),
                                   to.pixel_stride, columns.size(), input_.channels});
    }
    for (int64_t x = columns.begin; x < columns.end; ++x)
      std::memcpy(to.at<std::byte>(0, x, 0), row.at<std::byte>(0, *columns_.indices_of(x), 0), input_.channels);
  }

  /// Blends the rows of `from` at `places` with the weights of the result's row `y`.
  void blend_rows(const Image& from, const std::int32_t* places, int64_t y, Range columns, const Image& to) const {
    const bool is_dense = from.pixel_stride == input_.channels && to.pixel_stride == input_.channels;
    const int64_t step = is_dense ? columns.size() : 1;
    for (int64_t x = columns.begin; x < columns.end; x += step) {
      kernels_.interpolate({from.at(0, x, 0), from.row_stride, places, rows_.weights_of(y), rows_.taps, to.at(0, x, 0),
                            0, 1, step * input_.channels});
    }
  }

  Image blended_row(int64_t y, Range columns, const Image& input, float* scratch) const {
    if (rows_.taps <= 1) return input.from(rows_.taps == 1 ? *rows_.indices_of(y) : y, 0, 0);
    const Image row = Image::dense(scratch, input_.columns, input_.channels);
    const Range read{traits_.column_sources[columns.begin].begin, traits_.column_sources[columns.end - 1].end};
    blend_rows(input, rows_.indices_of(y), y, read, row);
    return row;
  }

  /// Sees that `rows` has those of the input that row `y` needs, widened, and returns where. `kept` is what it has.
  KeptRows keep_rows(int64_t y, Range columns, const Image& input, const Image& rows, KeptRows& kept) const {
    const std::span needed(rows_.indices_of(y), rows_.taps);
    const std::span slots = std::span(kept).first(rows_.taps);
    KeptRows places{};
    for (size_t tap = 0; tap < needed.size(); ++tap) {
      auto slot = std::ranges::find(slots, needed[tap]);
      if (slot == slots.end()) {
        slot = std::ranges::find_if(slots, [&](std::int32_t row) { return std::ranges::count(needed, row) == 0; });
        *slot = needed[tap];
        widen(input.from(*slot, 0, 0), columns, rows.from(slot - slots.begin(), 0, 0));
      }
      places[tap] = static_cast<std::int32_t>(slot - slots.begin());
    }
    return places;
  }

  const Kernels& kernels_;
  Epilogue epilogue_;
  Extent input_;
  Table rows_;
  Table columns_;
  bool has_bytes_;  ///< Those have one tap.
  bool widens_first_;
};

}  // namespace

std::unique_ptr<Layer> make_resample(LayerSite& site) {
  const Dims& axes = site.value().as<Resample>()->axes;
  const int later = axes[-1] > axes[0] ? 1 : 0;
  const int axis = static_cast<int>(axes[later]);
  const auto as_image = [&](const Shape& shape) {
    return joined(subrange(shape, 0, axis + 1), {subrange(shape, axis + 1, shape.rank()).elements()});
  };
  const Shape input = as_image(site.value().operand(0).shape());
  site.read(0, input, LayerSite::Channels::adjacent);
  return std::make_unique<Resampling>(site, input, as_image(site.value().shape()),
                                      axes.rank() == 2 ? Table(site, 1 - later) : Table(), Table(site, later));
}

}  // namespace tercel::cpu
