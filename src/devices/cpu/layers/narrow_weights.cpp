#include "devices/cpu/layers/narrow_weights.h"

#include <cmath>
#include <cstring>

#include "base/team.h"

namespace tercel::cpu {

NarrowWeights::NarrowWeights(const LayerSite& site, const WinogradKernels* winograd, int64_t run)
    : kernels_(site.kernels()),
      winograd_(winograd),
      inputs_(site.value().operand(0).dim(3)),
      bias_(site.weights().get(site.value().operand(2))) {
  const Value& weights = site.value().operand(1);
  const int tile = winograd != nullptr ? winograd->tile : 0;
  const int64_t rows = winograd != nullptr ? inputs_ : weights.elements() / weights.dim(0);
  layout_ = {winograd != nullptr ? (tile + 2) * (tile + 2) : 1, rows, run, rows / run * ceil_div(run, 2)};
  for (const Range& outputs : panels_of({0, weights.dim(0)}, kernels_.integers.halves, kernels_.lanes)) {
    const Panel& panel =
        layout_.panels.emplace_back(Panel{outputs, 0, round_up(outputs.size(), kernels_.lanes), layout_.width});
    layout_.width += panel.width;
    layout_.widest = std::max(layout_.widest, panel.width);
  }
  layout_.column_sizes = layout_.matrices * layout_.words * layout_.width;

  packed_ = site.weights().get(Fingerprint::of(std::string_view("narrow"), weights.fingerprint(), tile, run), [&] {
    Tensor packed(DType::f32, {layout_.factors_of(layout_.matrices) + 2 * kernels_.lanes});
    site.weights().defer([packed, weights, winograd, &kernels = kernels_, layout = layout_,
                          grouping = Grouping(site.value(), kernels_), threads = packing_threads(site, 2 * size())] {
      const std::span all = packed.values<float>();
      std::ranges::fill(all.subspan(layout.column_sizes), 0.0F);
      pack({weights, kernels, grouping, winograd}, kernels, layout, threads, all.data());
    });
    return packed;
  });
  floats_ = packed_.values<float>().data();
}

void NarrowWeights::pack(const Packer& packer, const Kernels& kernels, const Layout& layout, int threads,
                         float* packed) {
  const auto wide = std::make_unique_for_overwrite<float[]>(layout.matrices * layout.rows * layout.width);
  const auto floats_of = [&](int64_t matrix, const Panel& panel) {
    return &wide[(panel.offset * layout.matrices + matrix * panel.width) * layout.rows];
  };
  Team team(threads);
  team.for_each(std::ssize(layout.panels), [&](int64_t index, int /*member*/) {
    const Panel& panel = layout.panels[index];
    packer.pack(panel, floats_of(0, panel));
    for (int64_t matrix = 0; matrix < layout.matrices; ++matrix)
      kernels.balance_columns(floats_of(matrix, panel), layout.rows, panel.width,
                              packed + layout.sizes_of(matrix, panel));
  });
  team.for_each(layout.matrices, [&](int64_t matrix, int /*member*/) {
    std::vector<float> totals(layout.rows * kernels.lanes);
    for (const Panel& panel : layout.panels)
      kernels.add_squares(floats_of(matrix, panel), layout.rows, panel.width, totals.data());
    std::vector<float> by_row(layout.rows);
    kernels.reduce({totals.data(), kernels.lanes, by_row.data(), 1, layout.rows, kernels.lanes, true}, ReduceKind::sum);
    // A weight that is not finite spoils its own column, and must spoil no other.
    std::ranges::replace_if(by_row, [](float total) { return !std::isfinite(total); }, 1.0F);
    const float largest = std::ranges::max(by_row);
    for (int64_t row = 0; row < layout.rows; ++row) {
      const float size = by_row[row] > 0 ? std::sqrt(by_row[row] / largest) : 0;
      packed[layout.factors_of(matrix) + layout.place_of(row)] = size;
      by_row[row] = size > 0 ? 1 / size : 0;
    }
    for (const Panel& panel : layout.panels) {
      kernels.narrow.narrow_columns(floats_of(matrix, panel), layout.rows, layout.run, panel.width, by_row.data(),
                                    reinterpret_cast<std::int32_t*>(packed + layout.words_of(matrix, panel)),
                                    packed + layout.sizes_of(matrix, panel));
    }
  });
}

void NarrowWeights::multiply(const Narrowing& left, int64_t matrix, const Panel& panel, float* sums, Product job,
                             bool fetches) const {
  const std::span all(reinterpret_cast<const std::int32_t*>(floats_), size());
  const int64_t first = layout_.words_of(matrix, panel);
  const Range next = Range{0, size()}.from(first + words() * panel.width, fetches ? words() * panel.width : 0);
  // If no weights are fetched, the result is, since nothing is left to do while it is being stored.
  const bool is_dense = job.result_stride <= 2 * panel.width && !fetches;
  const std::span result(reinterpret_cast<const std::int32_t*>(job.result),
                         is_dense ? (job.pixels - 1) * job.result_stride + job.width : 0);
  const Segment row{0, 2 * words()};
  kernels_.integers.halves.multiply({.left = {left.rows, left.row_stride},
                                     .segments = {&row, 1},
                                     .pixels = left.pixels,
                                     .panel = &all[first],
                                     .width = panel.width,
                                     .sums = reinterpret_cast<std::int32_t*>(sums),
                                     .sums_stride = panel.width,
                                     .upcoming = fetches ? all.subspan(next.begin, next.size()) : result});
  job.panel = sums;
  job.row_sizes = left.sizes;
  job.column_sizes = floats_ + layout_.sizes_of(matrix, panel);
  kernels_.narrow.widen(job);
}

void NarrowWeights::widen_row(int64_t matrix, int64_t row, const Panel& panel, Range columns, float* to) const {
  const int64_t place = layout_.place_of(row);
  const int64_t skipped = columns.begin - panel.outputs.begin;
  const float* words = floats_ + layout_.words_of(matrix, panel) + place / 2 * panel.width + skipped;
  const float* sizes = floats_ + layout_.sizes_of(matrix, panel) + skipped;
  for (int64_t i = 0; i < columns.size(); ++i) {
    std::int16_t halves[2];
    std::memcpy(halves, words + i, sizeof(halves));
    to[i] = static_cast<float>(halves[place % 2]) * factors(matrix)[place] * sizes[i];
  }
}

void NarrowWeights::recover(int64_t tap, Range inputs, Range outputs, const Image& to) const {
  constexpr int64_t kMostPlaces = 36;
  constexpr int64_t kWidestPanel = 64;
  for (const Panel& panel : overlapping(panels(), outputs)) {
    const Range columns = outputs.within(panel.outputs);
    for (int64_t input = inputs.begin; input < inputs.end; ++input) {
      const Image part = to.from(0, input - inputs.begin, columns.begin - outputs.begin);
      if (winograd_ == nullptr) {
        widen_row(0, tap * inputs_ + input, panel, columns, part.at(0, 0, 0));
        continue;
      }
      float room[kMostPlaces * kWidestPanel];
      const Image places = Image::dense(room, 1, kWidestPanel);
      for (int64_t place = 0; place < layout_.matrices; ++place)
        widen_row(place, input, panel, columns, places.at(place, 0, 0));
      winograd_->recover_weights(places, tap, {1, 1, columns.size()}, part);
    }
  }
}

}  // namespace tercel::cpu
