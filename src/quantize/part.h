#pragma once

#include "quantize/graph_index.h"
#include "tercel/model.h"

namespace tercel::quantize {

/// By name.
using Tensors = std::map<std::string, Tensor>;

/// As Tercel would load it from a file.
Model load(const Document& document, const ModelOptions& options);

/// The nodes of a model that make some of its tensors, ready to run.
class Part {
 public:
  /// Tensors with the names of those in `given` are not computed, but are inputs like the model's own.
  Part(const Document& document, const Names& outputs, const ModelOptions& options, const Tensors& given = {});

  /// Takes what it needs of `inputs`.
  Tensors operator()(const Tensors& inputs) const;

 private:
  Model model_;
};

Tensor constant_named(std::string_view name, const Document& document, const ModelOptions& options);

/// Those of the main graph's computed tensors, when it is given `inputs`.
Shapes find_shapes(const Document& document, const Tensors& inputs, const ModelOptions& options);

}  // namespace tercel::quantize
