#include "base/float_mode.h"
#include "devices/cpu/steps/step.h"

namespace tercel::cpu {

void PlacedLayer::compute(const Outliers& outliers, int64_t index, const Box& box, std::span<const Image> inputs,
                          const Image& output, float* scratch) const {
  std::optional<StandardFloatMode> mode;
  if (keeps_denormals) mode.emplace();
  const auto compute_part = [&](const Box& part, bool directly) {
    directly ? layer->compute_directly(part, inputs, output, scratch) : layer->compute(part, inputs, output, scratch);
  };
  if (!pixels_per_image || !outliers.any()) return compute_part(box, false);
  if (*pixels_per_image == 0) return compute_part(box, true);

  const Extent& extent = result.extent;
  const auto has_outliers_at = [&](int64_t y, int64_t x) {
    return outliers.in(((index * extent.rows + y) * extent.columns + x) / *pixels_per_image);
  };
  if (*pixels_per_image % extent.pixels() == 0) return compute_part(box, has_outliers_at(0, 0));
  if (*pixels_per_image % extent.columns == 0) {
    const int64_t height = *pixels_per_image / extent.columns;
    const int64_t skipped = index * extent.rows % height;
    for (int64_t top = (box.rows.begin + skipped) / height * height - skipped; top < box.rows.end; top += height) {
      const Range rows = box.rows.within({top, top + height});
      compute_part({rows, box.columns, box.channels}, has_outliers_at(rows.begin, 0));
    }
    return;
  }
  // A product by a matrix has the whole batch as one row's pixels.
  for (int64_t y = box.rows.begin; y < box.rows.end; ++y) {
    for (Range run{box.columns.begin, box.columns.begin}; run.begin < box.columns.end; run.begin = run.end) {
      const bool directly = has_outliers_at(y, run.begin);
      while (run.end < box.columns.end && has_outliers_at(y, run.end) == directly) ++run.end;
      compute_part({{y, y + 1}, run, box.channels}, directly);
    }
  }
}

StepProfile PlacedLayer::describe() const {
  const Layer::Traits& traits = layer->traits();
  return {.node = std::string(origin),
          .kernel = traits.arithmetic.empty() ? traits.kernel : fmt::format("{} {}", traits.arithmetic, traits.kernel),
          .output = to_string(TensorType{result.dtype, shape}),
          .flops = layer->traits().flops * result.batch.elements()};
}

std::vector<BufferId> PlacedLayer::spent_buffers() const {
  std::vector<BufferId> spent;
  const Range candidates = layer->traits().spent_operands.within({0, std::ssize(operands)});
  for (int64_t index = candidates.begin; index < candidates.end; ++index) {
    const Images& operand = operands[index];
    const bool is_alike = operand.dtype == result.dtype && operand.batch_strides == result.batch_strides;
    if (is_alike && operand.first == result.first) spent.push_back(operand.buffer);
  }
  return spent;
}

}  // namespace tercel::cpu
