#include "devices/cpu/layers/paired_weights.h"

#include <cmath>
#include <cstdlib>

#include "base/team.h"
#include "devices/cpu/layers/packer.h"

namespace tercel::cpu {

class PairedWeights::Balancer {
 public:
  Balancer(const Kernels& kernels, const Layout& layout, std::span<const Pass> passes, float* packed)
      : kernels_(kernels), layout_(layout), passes_(passes), packed_(packed) {}

  /// Balances a panel's columns, and lays its rows out step by step.
  void spread(const Packer& packer, const PackedWeights::Panel& panel) const {
    const int64_t rows = passes_.back().back().end;
    const int64_t width = panel.width;
    const auto matrix = std::make_unique_for_overwrite<float[]>(rows * width);
    packer.pack(panel, matrix.get());
    kernels_.balance_columns(matrix.get(), rows, width, packed_ + layout_.column_sizes + panel.outputs.begin);
    for (size_t pass = 0; pass < passes_.size(); ++pass) {
      float* to = packed_ + layout_.place_of(pass, panel) + width;
      for (const Range& chunk : passes_[pass]) {
        const int64_t steps = steps_for(chunk.size());
        if (3 * steps > chunk.size()) std::fill_n(to, 3 * steps * width, 0.0F);
        for (int64_t first = chunk.begin, third = 0; first < chunk.end; first += steps, ++third) {
          kernels_.copy(Image::dense(&matrix[first * width], 0, width), Image::dense(to + third * width, 0, 3 * width),
                        {1, chunk.from(first, steps).size(), width});
        }
        to += 3 * steps * width;
      }
    }
  }

  /// Needs every panel to have been spread.
  void balance_rows(size_t pass) const {
    const int64_t lanes = kernels_.lanes;
    const int64_t rows = layout_.rows_in(pass) - 1;
    std::vector<float> totals(rows * lanes);
    for (const PackedWeights::Panel& panel : layout_.panels) {
      const float* first_row = packed_ + layout_.place_of(pass, panel) + panel.width;
      kernels_.add_squares(first_row, rows, panel.width, totals.data());
    }
    std::vector<float> by_row(rows);
    kernels_.reduce({totals.data(), lanes, by_row.data(), 1, rows, lanes, true}, ReduceKind::sum);

    float* left_factors = packed_ + layout_.factors[pass];
    std::fill_n(left_factors, passes_[pass].size() * 3 * lanes, 0.0F);
    float* row = by_row.data();
    for (const Range& chunk : passes_[pass]) {
      for (int64_t index = 0; index < 3 * steps_for(chunk.size()); ++index, ++row) {
        // Every second pair has one sign turned, so that the products of inputs that are all positive do not pile up.
        const float size = std::sqrt(*row / static_cast<float>(layout_.width)) * (index % 6 == 0 ? -1.0F : 1.0F);
        left_factors[index % 3 * lanes + index / 3] = size;
        *row = size != 0 ? 1 / size : 0;
      }
      left_factors += 3 * lanes;
    }
    for (const PackedWeights::Panel& panel : layout_.panels)
      kernels_.paired.finish_panel(packed_ + layout_.place_of(pass, panel), rows / 3, panel.width, by_row.data());
  }

 private:
  const Kernels& kernels_;
  const Layout& layout_;
  std::span<const Pass> passes_;
  float* packed_;
};

std::vector<PairedWeights::Pass> PairedWeights::passes_of(int64_t rows, int64_t run, int lanes) {
  std::vector<Range> chunks;
  for (int64_t row = 0; row < rows; row = chunks.back().end)
    chunks.push_back({row, std::min(row + 3 * lanes, (row / run + 1) * run)});
  std::vector<Pass> passes(ceil_div(std::ssize(chunks), PairedKernels::kMaxChunks));
  for (size_t index = 0; index < passes.size(); ++index) {
    const Range own = piece_of({0, std::ssize(chunks)}, static_cast<int64_t>(index), std::ssize(passes));
    passes[index].assign(chunks.begin() + own.begin, chunks.begin() + own.end);
  }
  return passes;
}

PairedWeights::PairedWeights(const LayerSite& site, std::span<const Pass> passes)
    : lanes_(site.kernels().lanes),
      inputs_(site.value().operand(0).dim(3)),
      bias_(site.weights().get(site.value().operand(2))) {
  const Kernels& kernels = site.kernels();
  const Value& weights = site.value().operand(1);
  for (const Range& outputs : panels_of({0, weights.dim(0)}, kernels.paired, kernels.lanes)) {
    layout_.panels.push_back({outputs, 0, kernels.padded(outputs.size()), layout_.width});
    layout_.width += layout_.panels.back().width;
  }
  for (size_t pass = 0; pass < passes.size(); ++pass) {
    int64_t rows = 1;
    int64_t factors = 0;
    for (const Range& chunk : passes[pass]) {
      chunks_.push_back({chunk, pass, rows, factors});
      rows += 3 * steps_for(chunk.size());
      factors += 3 * lanes_;
    }
    layout_.first_rows.push_back(layout_.first_rows.back() + rows);
  }
  layout_.column_sizes = round_up(layout_.first_rows.back() * layout_.width, kernels.lanes);
  layout_.size = layout_.column_sizes + round_up(layout_.width, kernels.lanes);
  for (const Pass& pass : passes) {
    layout_.factors.push_back(layout_.size);
    layout_.size += std::ssize(pass) * 3 * kernels.lanes;
  }

  auto key = Fingerprint::of(std::string_view("paired"), weights.fingerprint());
  for (const Pass& pass : passes) {
    for (const Range& chunk : pass) key = Fingerprint::of(key, chunk.end, pass.size());
  }
  packed_ = site.weights().get(key, [&] {
    Tensor packed(DType::f32, {layout_.size});
    site.weights().defer([packed, weights, &kernels, layout = layout_, grouping = Grouping(site.value(), kernels),
                          passes = std::vector(passes.begin(), passes.end()),
                          threads = packing_threads(site, layout_.size)] {
      const Packer packer(weights, kernels, grouping, nullptr);
      const Balancer balancer(kernels, layout, passes, packed.values<float>().data());
      Team team(threads);
      team.for_each(std::ssize(layout.panels),
                    [&](int64_t panel, int /*member*/) { balancer.spread(packer, layout.panels[panel]); });
      team.for_each(std::ssize(passes), [&](int64_t pass, int /*member*/) { balancer.balance_rows(pass); });
    });
    return packed;
  });
  data_ = packed_.values<float>().data();
}

void PairedWeights::recover(int64_t tap, Range inputs, Range outputs, const Image& to) const {
  const Range rows{tap * inputs_ + inputs.begin, tap * inputs_ + inputs.end};
  const auto first =
      std::ranges::upper_bound(chunks_, rows.begin, {}, [](const Chunk& chunk) { return chunk.rows.end; });
  for (const PackedWeights::Panel& panel : overlapping(panels(), outputs)) {
    const Range columns = outputs.within(panel.outputs);
    const float* sizes = column_size(columns.begin);
    auto chunk = first;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      if (row == chunk->rows.end) ++chunk;
      const auto [third, step] = std::div(row - chunk->rows.begin, steps_for(chunk->rows.size()));
      const float factor = factors(chunk->pass)[chunk->first_factor + third * lanes_ + step];
      const float* balanced =
          &of(chunk->pass,
              panel)[(chunk->first_row + 3 * step + third) * panel.width + columns.begin - panel.outputs.begin];
      float* weights = to.at(0, row - rows.begin, columns.begin - outputs.begin);
      for (int64_t i = 0; i < columns.size(); ++i) weights[i] = balanced[i] * factor * sizes[i];
    }
  }
}

}  // namespace tercel::cpu
