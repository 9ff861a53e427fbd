#pragma once

#include "quantize/rounding.h"
#include "quantize/steps.h"

namespace tercel::quantize {

/// How a group would be quantised.
struct GroupScheme {
  const CodeGroup* group;
  Steps steps;
  std::vector<RoundedWeights> weights;  ///< Of its products.
  /// The same for an input that is not quantised. They are absent where they would save too little of the file.
  std::vector<std::optional<RoundedWeights>> stored_weights;
  double gain = 0;  ///< The time that it would save, in multiplications.
};

/// What is quantised, of all that could be.
struct Choice {
  std::vector<bool> integer;  ///< For each group.
  /// Whether the larger products of the other groups have 8-bit weights in the file, although they compute in f32.
  bool stores_codes = false;
};

/// What to add to each output of some products.
using Shifts = std::map<const Product*, std::vector<float>>;

/// The float model in QDQ form. Tensors that the products write keep their names.
Document with_codes(const Document& original, std::span<const GroupScheme> schemes, const Choice& choice,
                    const Shifts& shifts = {});

/// The products whose weights that changes, in the graph's order.
std::vector<const Product*> changed_products(std::span<const GroupScheme> schemes, const Choice& choice);

}  // namespace tercel::quantize
