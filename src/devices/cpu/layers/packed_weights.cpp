#include "devices/cpu/layers/packed_weights.h"

#include "base/team.h"
#include "devices/cpu/layers/packer.h"

namespace tercel::cpu {
namespace {

int64_t groups_in_a_vector(const Value& conv, int lanes) {
  const int64_t groups = conv.as<Conv>()->groups;
  const int64_t width = conv.dim(3) / groups;
  int64_t most = 1;
  for (int64_t candidate = 2; candidate * width <= lanes; ++candidate) {
    if (groups % candidate == 0) most = candidate;
  }
  return most;
}

int64_t places_of(const Value& weights, const WinogradKernels* winograd) {
  return winograd != nullptr ? (winograd->tile + 2) * (winograd->tile + 2) : weights.dim(2) * weights.dim(3);
}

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

Grouping::Grouping(const Value& conv, const Kernels& kernels)
    : Grouping(conv, groups_in_a_vector(conv, kernels.lanes)) {}

Grouping::Grouping(const Value& conv, int64_t merging)
    : merged(merging),
      count(conv.as<Conv>()->groups / merged),
      inputs(conv.operand(0).dim(3) / count),
      outputs(conv.dim(3) / count) {}

PanelLayout::PanelLayout(const Grouping& grouping, int64_t places, const Kernels& kernels) {
  const std::vector<Range> parts = panels_of({0, grouping.outputs}, kernels.plain, kernels.lanes);
  panels.reserve(grouping.count * parts.size());
  for (int64_t group = 0; group < grouping.count; ++group) {
    const int64_t first = group * grouping.outputs;
    for (const Range& part : parts) {
      const int64_t width = kernels.padded(part.size());
      panels.push_back({{first + part.begin, first + part.end}, group * grouping.inputs, width, size});
      size += places * grouping.inputs * width;
      widest = std::max(widest, width);
    }
  }
}

PackedWeights::PackedWeights(const LayerSite& site, const Grouping& grouping, const WinogradKernels* winograd)
    : kernels_(site.kernels()),
      winograd_(winograd),
      inputs_(grouping.inputs),
      layout_(grouping, places_of(site.value().operand(1), winograd), kernels_),
      bias_(site.weights().get(site.value().operand(2))) {
  const Value& weights = site.value().operand(1);
  const int tile = winograd != nullptr ? winograd->tile : 0;
  const int64_t size = layout_.size;
  if (winograd != nullptr && site.is_first_product()) originals_ = site.weights().get(weights);
  const auto key =
      Fingerprint::of(std::string_view("panels"), weights.fingerprint(), grouping.count, grouping.merged, tile);
  packed_ = site.weights().get(key, [&] {
    Tensor packed(DType::f32, {size});
    site.weights().defer([packed, weights, grouping, winograd, panels = layout_.panels, &kernels = site.kernels(),
                          threads = packing_threads(site, size)] {
      const Packer packer(weights, kernels, grouping, winograd);
      Team(threads).for_each(std::ssize(panels), [&](int64_t index, int /*member*/) {
        packer.pack(panels[index], &packed.values<float>()[panels[index].offset]);
      });
    });
    return packed;
  });
  floats_ = packed_.values<float>();
}

// The groups of direct sums have these same panels, or several of them share one.
void PackedWeights::recover(int64_t tap, Range inputs, Range outputs, const Image& to) const {
  const Extent extent{1, inputs.size(), outputs.size()};
  if (originals_.data() != nullptr) {
    const int64_t own_inputs = originals_.shape()[1];
    const Image taps{reinterpret_cast<float*>(originals_.data()), 0, 1, 9, 9 * own_inputs};
    return kernels_.copy(taps.from(tap, inputs.begin % own_inputs, outputs.begin), to, extent);
  }
  const Panel& panel = overlapping(panels(), outputs).front();
  const Image places = Image::dense(packed_.values<float>().data() + panel.offset, inputs_, panel.width)
                           .from(0, inputs.begin - panel.first_input, outputs.begin - panel.outputs.begin);
  if (winograd_ != nullptr) return winograd_->recover_weights(places, tap, extent, to);
  kernels_.copy(places.from(tap, 0, 0), to, extent);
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
