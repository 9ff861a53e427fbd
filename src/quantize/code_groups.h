#pragma once

#include "quantize/products.h"

namespace tercel::quantize {

/// Tensors that are quantised together, and the products that read them.
///
/// The sources are quantised, each channel by a step of its own. The other tensors are made from them by moves, such as
/// concatenations, shuffles and max pools, which pass the codes on unchanged.
struct CodeGroup {
  /// In place of a channel that is only padding.
  static constexpr int kPadding = -1;

  struct Member {
    std::string_view name;
    bool is_source = false;
    int axis = 0;
    int axes_after = 0;
    /// Which of the group's channels each place on the axis holds. It is empty if only moves read the tensor.
    std::vector<int> channels;
  };

  const Member& member(std::string_view name) const { return *std::ranges::find(members, name, &Member::name); }

  std::vector<Member> members;
  int channels = 0;  ///< Those of all the sources.
  std::vector<const NodeProto*> moves;
  std::vector<const Product*> products;
};

/// What finding the groups goes by.
struct Survey {
  const Document& document;
  const GraphIndex& index;
  const Shapes& shapes;
  const Tensors& sample;
  const ModelOptions& options;
};

/// A product is in one group at most. A group without products only saves a tensor from being stored as f32.
std::vector<CodeGroup> find_code_groups(const Survey& survey, std::span<const Product> products);

}  // namespace tercel::quantize
