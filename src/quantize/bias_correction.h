#pragma once

#include "quantize/samples.h"
#include "quantize/scheme.h"

namespace tercel::quantize {

/// Finds the shifts that give each product's outputs the means that they have in the float model.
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
  /// For each sample, the mean of each channel.
  std::map<const Product*, std::vector<std::vector<float>>> means_;
};

}  // namespace tercel::quantize
