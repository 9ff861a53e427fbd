#include "devices/cpu/layers/packed_weights.h"

#include "devices/cpu/layers/packer.h"

namespace tercel::cpu {
namespace {

std::vector<Range> best_panels_of(Range columns, const Kernels& kernels) {
  std::vector<Range> panels;
  for (int64_t first = columns.begin; first < columns.end; first = panels.back().end)
    panels.push_back(columns.from(first, int64_t{kernels.plain.best_panel_vectors} * kernels.lanes));
  return panels;
}

/// Follows a panel of so many `rows`, if any, with a vector that starts with their largest magnitude. That also keeps
/// panels out of one another's sets in the cache.
struct MeasuringPacker {
  void pack(const PackedWeights::Panel& panel, float* packed) const {
    packer.pack(panel, packed);
    const std::span all(packed, rows * panel.width);
    if (rows > 0) packed[all.size()] = kernels.largest_magnitude(all);
  }

  Packer packer;
  const Kernels& kernels;
  int64_t rows;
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

PackedWeights::PackedWeights(const LayerSite& site, const Grouping& grouping, const WinogradKernels* winograd,
                             bool skips)
    : kernels_(site.kernels()),
      winograd_(winograd),
      inputs_(grouping.inputs),
      // A sum that starts at minus zero would show whether zeros were added to it.
      bias_(site.weights().get(skips ? site.value().operand(2) + 0 : site.value().operand(2))) {
  const Value& weights = site.value().operand(1);
  const int tile = winograd != nullptr ? winograd->tile : 0;
  const int64_t places = winograd != nullptr ? (tile + 2) * (tile + 2) : weights.dim(2) * weights.dim(3);
  rows_ = places * grouping.inputs;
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

  if (winograd != nullptr && site.is_first_product()) originals_ = site.weights().get(weights);
  const auto key =
      Fingerprint::of(std::string_view("panels"), weights.fingerprint(), grouping.count, grouping.merged, tile, skips);
  packed_ = pack_panels<float>(site, key, size, panels_, [=, &kernels = kernels_, rows = skips ? rows_ : 0] {
    return MeasuringPacker{{weights, kernels, grouping, winograd}, kernels, rows};
  });
  floats_ = packed_.values<float>();
}

void PackedWeights::recover(int64_t tap, Range inputs, Range outputs, const Image& to) const {
  if (originals_.data() != nullptr) {
    const int64_t own_inputs = originals_.shape()[1];
    const Image taps{reinterpret_cast<float*>(originals_.data()), 0, 1, 9, 9 * own_inputs};
    return kernels_.copy(taps.from(tap, inputs.begin % own_inputs, outputs.begin), to,
                         {1, inputs.size(), outputs.size()});
  }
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
