#include "devices/cpu/layers/filter.h"

#include "base/team.h"
#include "passes/rewrite.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

/// A convolution's weights as a matrix with a row for each output channel. The last steps of their recipe, a transpose
/// and a factor for each row, are left to the packing, which saves two passes over them.
struct WeightMatrix {
  explicit WeightMatrix(Value weights) {
    const int64_t outputs = weights.dim(0);
    const Shape per_output{outputs, 1, 1, 1};
    const Shape shape = weights.shape();
    Value factor = full(per_output, 1, DType::f32);
    for (; is(weights, BinaryKind::mul) && weights.operand(0).shape() == shape; weights = Value(weights.operand(0))) {
      if (broadcast_shapes(weights.operand(1).shape(), per_output) != per_output) break;
      factor = factor * weights.operand(1);
    }
    const Value matrix = reshape(weights, {outputs, weights.elements() / outputs});
    const bool transposed = matrix.as<Transpose>() != nullptr;
    factors = reference::evaluate(factor);
    elements = reference::evaluate(transposed ? matrix.operand(0) : matrix);
    image = {elements.values<float>().data(), 0, 0, transposed ? outputs : 1, transposed ? 1 : matrix.dim(1)};
  }

  Tensor elements;
  Tensor factors;
  Image image;  ///< Its pixels are the matrix's columns, and its channels the rows.
};

class Packer {
 public:
  Packer(const Value& weights, const Kernels& kernels, const Grouping& grouping, const WinogradKernels* winograd)
      : kernels_(kernels),
        grouping_(grouping),
        winograd_(winograd),
        matrix_(weights),
        taps_(weights.dim(2) * weights.dim(3)),
        multiply_(kernels_.find_map(Binary{BinaryKind::mul})) {}

  /// Works on a few inputs at a time, which stay in the cache between the steps.
  void pack(const Filter::Panel& panel, float* packed) const {
    constexpr int64_t kChunkRows = 144;
    const int64_t chunk = std::min(ceil_div(kChunkRows, taps_), grouping_.inputs);
    const int64_t width = panel.width;
    std::vector<float> factors(width);
    std::copy_n(&matrix_.factors.values<float>()[panel.outputs.begin], panel.outputs.size(), factors.begin());
    std::vector<float> rows(chunk * taps_ * width);
    const Mapping::Source scale{factors.data(), 0};
    for (int64_t first = 0; first < grouping_.inputs; first += chunk) {
      const Range inputs = Range{0, grouping_.inputs}.from(first, chunk);
      gather(panel, inputs, rows);
      float* to = packed + first * width;
      const int64_t place_stride = grouping_.inputs * width;
      if (winograd_ != nullptr) {
        multiply_({{Mapping::Source{rows.data(), width}, scale}, rows.data(), width, inputs.size() * taps_, width});
        winograd_->transform_filter(rows.data(), inputs.size(), width, to, place_stride);
        continue;
      }
      for (int64_t tap = 0; tap < taps_; ++tap) {
        multiply_({{Mapping::Source{&rows[tap * width], taps_ * width}, scale},
                   to + tap * place_stride,
                   width,
                   inputs.size(),
                   width});
      }
    }
  }

 private:
  /// Fills `rows` as [inputs, taps, width].
  void gather(const Filter::Panel& panel, Range inputs, std::vector<float>& rows) const {
    if (grouping_.merged > 1) std::ranges::fill(rows, 0.0F);
    const int64_t own_inputs = grouping_.inputs / grouping_.merged;
    const int64_t own_outputs = grouping_.outputs / grouping_.merged;
    const int64_t first_output = panel.outputs.begin / grouping_.outputs * grouping_.outputs;
    for (int64_t member = 0; member < grouping_.merged; ++member) {
      const Range outputs =
          panel.outputs.within({first_output + member * own_outputs, first_output + (member + 1) * own_outputs});
      const Range own = inputs.within({member * own_inputs, (member + 1) * own_inputs});
      if (outputs.empty() || own.empty()) continue;
      kernels_.copy(matrix_.image.from(0, (own.begin - member * own_inputs) * taps_, outputs.begin),
                    Image::dense(rows.data(), 0, panel.width)
                        .from(0, (own.begin - inputs.begin) * taps_, outputs.begin - panel.outputs.begin),
                    {1, own.size() * taps_, outputs.size()});
    }
  }

  const Kernels& kernels_;
  Grouping grouping_;
  const WinogradKernels* winograd_;
  WeightMatrix matrix_;
  int64_t taps_;
  MapKernel multiply_;
};

}  // namespace

std::vector<Range> panels_of(Range columns, const Kernels& kernels) {
  const int64_t vectors = ceil_div(columns.size(), kernels.lanes);
  int64_t count = vectors <= kernels.max_panel_vectors ? 1 : ceil_div(vectors, kernels.best_panel_vectors);
  // An even number shares out better among threads, and three vectors are as quick as four.
  if (count % 2 == 1 && vectors >= 3 * (count + 1)) ++count;
  std::vector<Range> panels(count);
  for (int64_t index = 0; index < count; ++index) panels[index] = piece_of(columns, index, count, kernels.lanes);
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

Filter::Filter(const LayerSite& site, const Grouping& grouping, const WinogradKernels* winograd)
    : bias_(site.weights().get(site.value().operand(2))) {
  const Value& weights = site.value().operand(1);
  const int tile = winograd != nullptr ? winograd->tile : 0;
  const int64_t places = winograd != nullptr ? (tile + 2) * (tile + 2) : weights.dim(2) * weights.dim(3);
  int64_t size = 0;
  for (int64_t group = 0; group < grouping.count; ++group) {
    for (const Range& outputs : panels_of({group * grouping.outputs, (group + 1) * grouping.outputs}, site.kernels())) {
      const Panel& panel =
          panels_.emplace_back(Panel{outputs, group * grouping.inputs, site.kernels().padded(outputs.size()), size});
      size += places * grouping.inputs * panel.width;
      widest_ = std::max(widest_, panel.width);
    }
  }

  const auto recipe =
      Fingerprint::of(std::string_view("panels"), weights.fingerprint(), grouping.count, grouping.merged, tile);
  packed_ = site.weights().get(recipe, [&] {
    constexpr int64_t kWorthAThread = 1 << 16;
    Tensor packed(DType::f32, {size});
    site.weights().defer([packed, weights, grouping, winograd, panels = panels_, &kernels = site.kernels(),
                          threads = size >= kWorthAThread ? site.threads() : 1] {
      const Packer packer(weights, kernels, grouping, winograd);
      Team(threads).for_each(std::ssize(panels), [&](int64_t index, int /*member*/) {
        packer.pack(panels[index], &packed.values<float>()[panels[index].offset]);
      });
    });
    return packed;
  });
  stream_ = packed_.values<float>();
}

std::span<const Filter::Panel> Filter::panels_from(Range channels) const {
  const auto first_from = [&](int64_t channel) {
    return std::ranges::lower_bound(panels_, channel, {}, [](const Panel& panel) { return panel.outputs.begin; });
  };
  return {first_from(channels.begin), first_from(channels.end)};
}

std::span<const Filter::Panel> Filter::first_group(std::span<const Panel> panels) {
  return {panels.begin(),
          std::ranges::find_if(panels, [&](const Panel& panel) { return panel.first_input != panels[0].first_input; })};
}

}  // namespace tercel::cpu
