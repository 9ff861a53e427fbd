#include "devices/cpu/layers/packer.h"

#include "passes/rewrite.h"
#include "reference/reference.h"

namespace tercel::cpu {

Packer::Packer(Value weights, const Kernels& kernels, const Grouping& grouping, const WinogradKernels* winograd)
    : kernels_(kernels),
      grouping_(grouping),
      winograd_(winograd),
      taps_(weights.dim(2) * weights.dim(3)),
      multiply_(kernels.find_map(Binary{BinaryKind::mul}, DType::f32)) {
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
  factors_ = reference::evaluate(factor);
  elements_ = reference::evaluate(transposed ? matrix.operand(0) : matrix);
  matrix_ = {elements_.values<float>().data(), 0, 0, transposed ? outputs : 1, transposed ? 1 : matrix.dim(1)};
}

/// Works on a few inputs at a time, which stay in the cache between the steps.
void Packer::pack(const PackedWeights::Panel& panel, float* packed) const {
  constexpr int64_t kChunkRows = 144;
  const int64_t chunk = std::min(ceil_div(kChunkRows, taps_), grouping_.inputs);
  const int64_t width = panel.width;
  std::vector<float> factors(width);
  std::copy_n(&factors_.values<float>()[panel.outputs.begin], panel.outputs.size(), factors.begin());
  std::vector<float> rows(chunk * taps_ * width);
  const Mapping::Source scale{factors.data(), 0};
  for (int64_t first = 0; first < grouping_.inputs; first += chunk) {
    const Range inputs = Range{0, grouping_.inputs}.from(first, chunk);
    gather(panel, inputs, rows);
    float* to = packed + first * width;
    const int64_t place_stride = grouping_.inputs * width;
    if (winograd_ != nullptr) {
      multiply_({{Mapping::Source{rows.data(), width}, scale}, rows.data(), width, inputs.size() * taps_, width});
      winograd_->transform_weights(rows.data(), inputs.size(), width, to, place_stride);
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

/// Fills `rows` as [inputs, taps, width].
void Packer::gather(const PackedWeights::Panel& panel, Range inputs, std::vector<float>& rows) const {
  if (grouping_.merged > 1) std::ranges::fill(rows, 0.0F);
  const int64_t own_inputs = grouping_.inputs / grouping_.merged;
  const int64_t own_outputs = grouping_.outputs / grouping_.merged;
  const int64_t first_output = panel.outputs.begin / grouping_.outputs * grouping_.outputs;
  for (int64_t member = 0; member < grouping_.merged; ++member) {
    const Range outputs =
        panel.outputs.within({first_output + member * own_outputs, first_output + (member + 1) * own_outputs});
    const Range own = inputs.within({member * own_inputs, (member + 1) * own_inputs});
    if (outputs.empty() || own.empty()) continue;
    kernels_.copy(matrix_.from(0, (own.begin - member * own_inputs) * taps_, outputs.begin),
                  Image::dense(rows.data(), 0, panel.width)
                      .from(0, (own.begin - inputs.begin) * taps_, outputs.begin - panel.outputs.begin),
                  {1, own.size() * taps_, outputs.size()});
  }
}

}  // namespace tercel::cpu
