#include "devices/cpu/layers/packed_weights.h"

#include "devices/cpu/layers/packer.h"
#include "graph/build.h"

namespace tercel::cpu {
namespace {

std::vector<Range> best_panels_of(Range columns, const Kernels& kernels) {
  std::vector<Range> panels;
  for (int64_t first = columns.begin; first < columns.end; first = panels.back().end)
    panels.push_back(columns.from(first, kernels.best_panel_width()));
  return panels;
}

/// Lays out a matrix as `FoldedKernel` says.
void fold_rows(std::span<float> matrix, int64_t run, int64_t width) {
  const std::vector<float> plain(matrix.begin(), matrix.end());
  const int64_t runs = std::ssize(matrix) / width / run;
  auto to = matrix.begin();
  for (int64_t pair = 0; pair < runs * (run / 2); ++pair) {
    const float* from = &plain[(2 * pair + pair / (run / 2) * (run % 2)) * width];
    for (int64_t column = 0; column < width; ++column) *to++ = from[column], *to++ = from[width + column];
  }
  for (int64_t last = run - 1; to != matrix.end(); last += run) to = std::copy_n(&plain[last * width], width, to);
}

/// Finishes the panels for the kernels that take them in another form than the plain one.
struct PanelPacker {
  void pack(const PackedWeights::Panel& panel, float* packed) const {
    packer.pack(panel, packed);
    const std::span all(packed, rows * panel.width);
    // For `is_finite`. The gap that it takes also keeps panels out of one another's sets in the cache.
    if (use.skips) packed[all.size()] = kernels.largest_magnitude(all);
    const size_t matrix = all.size() / (use.winograd != nullptr ? use.winograd->places() : 1);
    for (size_t first = 0; folds && first < all.size(); first += matrix)
      fold_rows(all.subspan(first, matrix), use.run, panel.width);
  }

  Packer packer;
  const Kernels& kernels;
  PackedWeights::Use use;
  int64_t rows;
  bool folds;
};

}  // namespace

std::vector<Range> panels_of(Range columns, const ProductKernel& kernel, int lanes) {
  const int64_t vectors = ceil_div(columns.size(), lanes);
  int64_t count = vectors <= kernel.max_panel_vectors ? 1 : ceil_div(vectors, kernel.best_panel_vectors);
  // An even number shares out better among threads, and three vectors are as quick as four.
  if (count % 2 == 1 && vectors >= 3 * (count + 1)) ++count;
  std::vector<Range> panels(count);
  for (int64_t index = 0; index < count; ++index) panels[index] = piece_of(columns, index, count, lanes);
  return panels;
}

Grouping::Grouping(const Value& conv, const Kernels& kernels) {
  const int64_t groups = conv.as<Conv>()->groups;
  const int64_t width = conv.dim(3) / groups;
  for (int64_t candidate = 2; candidate * width <= kernels.lanes; ++candidate) {
    if (groups % candidate == 0) merged = candidate;
  }
  count = groups / merged;
  inputs = conv.operand(0).dim(3) / count;
  outputs = conv.dim(3) / count;
}

OriginalWeights::OriginalWeights(const LayerSite& site)
    : kernels_(site.kernels()),
      weights_(site.weights().get(site.value().operand(1))),
      bias_(site.weights().get(site.value().operand(2))) {}

void OriginalWeights::recover(int64_t tap, Range inputs, Range outputs, const Image& to) const {
  const int64_t own_inputs = weights_.shape()[1];
  const int64_t count = weights_.shape()[2] * weights_.shape()[3];
  const Image taps{weights_.values<float>().data(), 0, 1, count, count * own_inputs};
  kernels_.copy(taps.from(tap, inputs.begin % own_inputs, outputs.begin), to, {1, inputs.size(), outputs.size()});
}

bool gains_by_folding(int64_t depth, int64_t run, int64_t outputs, const Kernels& kernels) {
  const int64_t width = kernels.padded(outputs);
  // The folding itself takes as long as a few terms.
  const int64_t least_depth = width < kernels.lanes ? 6 : 16;
  return kernels.folded.suits(width) && run >= 4 && depth >= least_depth && depth * width <= kernels.cache_floats / 8;
}

PackedWeights::PackedWeights(const LayerSite& site, const Grouping& grouping, const Use& use)
    : kernels_(site.kernels()),
      winograd_(use.winograd),
      inputs_(grouping.inputs),
      // A sum that starts at minus zero would show whether zeros were added to it.
      bias_(site.weights().get(use.skips ? site.value().operand(2) + 0 : site.value().operand(2))) {
  const Value& weights = site.value().operand(1);
  const bool skips = use.skips;
  rows_ = (winograd_ != nullptr ? winograd_->places() : weights.dim(2) * weights.dim(3)) * inputs_;
  is_folded_ = gains_by_folding(winograd_ != nullptr ? inputs_ : rows_, use.run, grouping.outputs, kernels_);
  int64_t size = 0;
  for (int64_t group = 0; group < grouping.count; ++group) {
    const Range all{group * grouping.outputs, (group + 1) * grouping.outputs};
    for (const Range& outputs :
         skips ? best_panels_of(all, kernels_) : panels_of(all, kernels_.plain, kernels_.lanes)) {
      const Panel& panel =
          panels_.emplace_back(Panel{outputs, group * grouping.inputs, site.kernels().padded(outputs.size()), size});
      size += rows_ * panel.width + (skips ? kWidestVector : 0);
      widest_ = std::max(widest_, panel.width);
    }
  }

  const bool has_gaps = grouping.merged > 1 || site.value().as<Conv>()->lacks_taps();
  if (winograd_ != nullptr ? site.is_first_product() || winograd_->recover_weights == nullptr || is_folded_
                           : is_folded_ && has_gaps)
    originals_.emplace(site);
  const auto key = Fingerprint::of(std::string_view("panels"), weights.fingerprint(), grouping.count, grouping.merged,
                                   winograd_ != nullptr ? winograd_->tile : 0, skips, is_folded_ ? use.run : 0);
  packed_ = pack_panels<float>(site, key, size, panels_, [=, &kernels = kernels_, rows = rows_, folds = is_folded_] {
    return PanelPacker{{weights, kernels, grouping, use.winograd}, kernels, use, rows, folds};
  });
  floats_ = packed_.values<float>();
}

void PackedWeights::recover(int64_t tap, Range inputs, Range outputs, const Image& to) const {
  if (originals_) return originals_->recover(tap, inputs, outputs, to);
  for (const Panel& panel : overlapping(panels_, outputs)) {
    const Range columns = outputs.within(panel.outputs);
    const Image places = Image::dense(packed_.values<float>().data() + panel.offset, inputs_, panel.width)
                             .from(0, inputs.begin - panel.first_input, columns.begin - panel.outputs.begin);
    const Image part = to.from(0, 0, columns.begin - outputs.begin);
    const Extent extent{1, inputs.size(), columns.size()};
    winograd_ != nullptr ? winograd_->recover_weights(places, tap, extent, part)
                         : kernels_.copy(places.from(tap, 0, 0), part, extent);
  }
}

std::span<const PackedWeights::Panel> overlapping(std::span<const PackedWeights::Panel> panels, Range channels) {
  const auto first =
      std::ranges::upper_bound(panels, channels.begin, {}, [](const auto& panel) { return panel.outputs.end; });
  return starting_in(panels, {first->outputs.begin, channels.end});
}

std::span<const PackedWeights::Panel> starting_in(std::span<const PackedWeights::Panel> panels, Range channels) {
  const auto first_from = [&](int64_t channel) {
    return std::ranges::lower_bound(panels, channel, {}, [](const auto& panel) { return panel.outputs.begin; });
  };
  return {first_from(channels.begin), first_from(channels.end)};
}

std::span<const PackedWeights::Panel> PackedWeights::first_group(std::span<const Panel> panels) {
  return {panels.begin(),
          std::ranges::find_if(panels, [&](const Panel& panel) { return panel.first_input != panels[0].first_input; })};
}

}  // namespace tercel::cpu
