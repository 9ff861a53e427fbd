// Which layers to chain.

#include "devices/cpu/plan/chain.h"

namespace tercel::cpu {
namespace {

/// Which items touch a buffer.
struct Usage {
  int writers = 0;
  size_t last = 0;
};

std::vector<Usage> usage_of(std::span<const Schedule::Item> items, size_t buffers) {
  std::vector<Usage> usage(buffers);
  for (size_t index = 0; index < items.size(); ++index) {
    if (const auto* placed = std::get_if<PlacedLayer>(&items[index])) {
      ++usage[placed->result.buffer].writers;
      for (const Images& operand : placed->operands) usage[operand.buffer].last = index;
    } else {
      for (const BufferId buffer : std::get<std::unique_ptr<Step>>(items[index])->buffers()) usage[buffer].last = index;
    }
  }
  return usage;
}

/// Whether `reader` sees the same pixels as `writer`, if only some of their channels.
bool lines_up(const Images& reader, const Images& writer) {
  const Image& image = reader.first;
  return image.row_stride == writer.first.row_stride && image.pixel_stride == writer.first.pixel_stride &&
         image.channel_stride == 1 && image.origin + reader.extent.channels <= writer.extent.channels &&
         reader.extent.rows == writer.extent.rows && reader.extent.columns == writer.extent.columns &&
         reader.batch_strides == writer.batch_strides;
}

/// What a chain costs that its layers would not by themselves.
struct Overheads {
  void add(const PlacedLayer& placed, const Layer::Traits* previous) {
    const Layer::Traits& layer = placed.layer->traits();
    weight_bytes += layer.weight_floats * int64_t{sizeof(float)};
    if (previous == nullptr) return;
    const auto widened = [&](const Window& window) {
      const int64_t reach = std::max<int64_t>(window.extent() - window.stride, 0);
      return ceil_div(overlap + reach + 2 * (previous->grain.rows - 1), window.stride);
    };
    overlap = std::max(widened(layer.rows), widened(layer.columns));
    if (!layer.row_sources.empty())
      overlap = ceil_div(overlap * placed.result.extent.rows, placed.operands[0].extent.rows);
  }

  int64_t weight_bytes = 0;  ///< Every strip reads them all.
  int64_t overlap = 0;  ///< In the last layer's pixels, how far two threads' or bands' shares of the first overlap.
};

class ChainFinder {
 public:
  ChainFinder(std::span<const Schedule::Item> items, std::span<const BufferSlot> buffers, const Cores& cores)
      : items_(items), buffers_(buffers), usage_(usage_of(items, buffers.size())), cores_(cores) {}

  /// The `sources` of the longest chain from `first` on, which may have one layer or none. A chain can end only where
  /// no later item reads an earlier layer's result, so this grows a candidate and remembers the last such place.
  std::vector<std::vector<int>> longest_from(size_t first) const {
    std::vector<std::vector<int>> sources;
    size_t length = 0;
    size_t needed_until = first;
    Overheads overheads;
    for (size_t index = first; index < std::min(items_.size(), first + kMaxChainLength); ++index) {
      const auto* placed = std::get_if<PlacedLayer>(&items_[index]);
      if (placed == nullptr || !placed->layer->traits().is_local || !is_of_real_size(placed->result)) break;
      if (index == first && !can_vanish(*placed, false)) break;
      overheads.add(*placed, index > first ? &layer(index - 1).layer->traits() : nullptr);
      const std::optional<std::vector<int>> own = sources_of(first, index);
      if (!own || !are_bearable(overheads, layer(first).result, placed->result)) break;
      sources.push_back(*own);
      if (needed_until <= index) length = sources.size();
      if (!can_vanish(*placed, needed_until > index)) break;
      needed_until = std::max(needed_until, usage_[placed->result.buffer].last);
    }
    sources.resize(length);
    return sources;
  }

 private:
  const PlacedLayer& layer(size_t index) const { return std::get<PlacedLayer>(items_[index]); }

  /// Planning a chain walks along its sides, and multiplies one by another.
  static bool is_of_real_size(const Images& images) {
    constexpr int64_t kMaxSide = 1 << 20;
    return std::max(images.extent.rows, images.extent.columns) <= kMaxSide;
  }

  bool are_bearable(const Overheads& overheads, const Images& first, const Images& last) const {
    constexpr int64_t kMaxOverlap = 40;
    if (first.batch != last.batch || overheads.overlap > kMaxOverlap) return false;
    // What overflows the last-level cache too is worth chaining at almost any price.
    if (first.bytes() > 8 * cores_.cache_bytes) return true;
    return overheads.weight_bytes <= cores_.cache_bytes / 2 &&
           overheads.overlap * (cores_.on_each_of(last.batch.elements()) - 1) <= last.extent.rows / 8;
  }

  /// Whether a layer's result can be kept inside a chain, and unless that is `forced` by others, should be.
  bool can_vanish(const PlacedLayer& placed, bool forced) const {
    const Images& result = placed.result;
    const BufferSlot& buffer = buffers_[result.buffer];
    const Image dense = Image::dense(nullptr, result.extent.columns, result.extent.channels);
    const bool is_whole = buffer.kind == BufferSlot::Kind::arena && usage_[result.buffer].writers == 1 &&
                          buffer.bytes == result.bytes() * result.batch.elements() &&
                          result.first.row_stride == dense.row_stride &&
                          result.first.pixel_stride == dense.pixel_stride;
    return is_whole && result.extent.rows > 1 && (forced || buffer.bytes > cores_.cache_bytes / 2 * cores_.count);
  }

  std::optional<std::vector<int>> sources_of(size_t first, size_t index) const {
    std::vector<int> sources;
    for (const Images& operand : layer(index).operands) {
      sources.push_back(-1);
      for (size_t earlier = first; earlier < index; ++earlier) {
        if (layer(earlier).result.buffer != operand.buffer) continue;
        if (!lines_up(operand, layer(earlier).result)) return std::nullopt;
        sources.back() = static_cast<int>(earlier - first);
      }
    }
    return sources;
  }

  std::span<const Schedule::Item> items_;
  std::span<const BufferSlot> buffers_;
  std::vector<Usage> usage_;
  Cores cores_;
};

}  // namespace

std::vector<std::unique_ptr<Step>> form_steps(std::vector<Schedule::Item> items, std::span<const BufferSlot> buffers,
                                              const Cores& cores) {
  const ChainFinder finder(items, buffers, cores);
  std::vector<std::unique_ptr<Step>> steps;
  for (size_t index = 0; index < items.size();) {
    std::vector<std::vector<int>> sources = finder.longest_from(index);
    if (sources.size() > 1) {
      std::vector<PlacedLayer> layers;
      while (layers.size() < sources.size()) layers.push_back(std::get<PlacedLayer>(std::move(items[index++])));
      steps.push_back(make_chain_step(std::move(layers), std::move(sources), cores));
    } else if (auto* placed = std::get_if<PlacedLayer>(&items[index++])) {
      steps.push_back(make_layer_step(std::move(*placed)));
    } else {
      steps.push_back(std::get<std::unique_ptr<Step>>(std::move(items[index - 1])));
    }
  }
  return steps;
}

}  // namespace tercel::cpu
