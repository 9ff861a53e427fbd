#include "passes/optimize.h"

#include "passes/rules.h"

namespace tercel {

Graph optimize(Graph graph) {
  using namespace rules;
  static constexpr Rule kArrange[] = {constants_last,  drop_identity,  expand_power,           drop_broadcast,
                                      gather_as_slice, matmul_as_conv, fold_through_transpose, sink_layout};
  // These need to see which values are shared, and that shows only once the transposes between them are gone.
  static constexpr Rule kMerge[] = {gated_activation, merge_factors,     drop_identity,
                                    standardization,  fold_into_weights, fold_padding,
                                    drop_idle_taps,   rejoin_slices,     select_on_comparison};
  graph = rewrite(std::move(graph), kArrange);
  graph = rewrite(std::move(graph), kMerge);
  graph = merge_narrow_convs(std::move(graph));
  return nest_concats(std::move(graph));
}

}  // namespace tercel
