#pragma once

#include <set>

#include "quantize/products.h"

namespace tercel::quantize {

/// The nodes of a model that lead from what earlier segments made up to one product.
struct Segment {
  std::set<std::string_view> inputs;
  Names outputs;
  /// What the product's activation is made from, its output included. Later segments compute it again.
  std::set<std::string_view> activation_inputs;
  Names spent;  ///< No later segment reads them.
};

/// One for each of the products, which are in the graph's order.
std::vector<Segment> segments_of(const Document& document, std::span<const Product* const> products);

}  // namespace tercel::quantize
