#pragma once

#include "quantize/progress.h"
#include "quantize/samples.h"
#include "quantize/scheme.h"

namespace tercel::quantize {

/// Finds the shifts of each product's outputs that give its activation the means that it has in the float model. Means
/// before the activation would not do: noise gets through a ReLU as a rise, which then grows from layer to layer.
///
/// It goes layer by layer, so that each correction takes in those before it. The samples' tensors wait between layers,
/// which makes that one run of each sample in all.
class BiasCorrection {
 public:
  BiasCorrection(const Document& original, std::span<const Product> products, std::span<const Sample> samples,
                 const ModelOptions& options, Progress progress);

  /// `products` are in the graph's order.
  Shifts shifts_for(const Document& quantized, std::span<const Product* const> products, Progress progress) const;

 private:
  std::span<const Sample> samples_;
  const ModelOptions& options_;
  /// For each sample, the mean of each channel of the activation.
  std::map<const Product*, std::vector<std::vector<float>>> means_;
};

}  // namespace tercel::quantize
