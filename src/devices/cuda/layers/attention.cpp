// Finds `softmax(q * k * scale + masks) * v` behind a layer's head. Only what a layer reads gets computed, so the
// scores never are.

#include "devices/cuda/layers/fixed_steps.h"
#include "devices/cuda/layers/heads.h"

namespace tercel::cuda {
namespace {

struct ScaledView {
  View view;
  double factor = 1;
};

/// Exporters scale the queries, the keys or both, anywhere among the moves that split off the heads.
ScaledView without_factors(Builder& builder, Graph::Id id) {
  const Value& value = builder.graph()[id];
  const std::optional<double> factor = value.is_constant() ? std::nullopt : number_in(value, BinaryKind::mul);
  if (factor || is_viewable(value)) {
    const Graph::Id source = builder.graph().operands(id)[0];
    if (builder.can_view(source) && (!factor || value.shape() == value.operand(0).shape())) {
      const ScaledView inner = without_factors(builder, source);
      if (factor) return {inner.view, inner.factor * *factor};
      if (const std::optional<View> view = moved(inner.view, value)) return {*view, inner.factor};
    }
  }
  return {builder.view(id)};
}

/// The operands of an attention. Each is [the result's leading axes..., rows, columns].
struct Attention {
  View queries;
  View keys;
  View values;
  std::vector<View> masks;
  double scale = 1;
};

bool is_product_for_gpu(const Value& y) {
  return !y.is_constant() && y.as<MatMul>() && role_of(y) != Fusion::Role::none;
}

/// Tells the scores in a sum from the mask.
bool comes_from_product(const Value& term, int steps = 6) {
  if (term.is_constant() || steps == 0) return false;
  if (!term.as<Cast>() && !term.as<Reshape>() && !term.as<Binary>()) return term.as<MatMul>() != nullptr;
  return std::ranges::any_of(term.operands(),
                             [&](const Value& operand) { return comes_from_product(operand, steps - 1); });
}

class AttentionFinder {
 public:
  explicit AttentionFinder(Builder& builder) : builder_(builder), graph_(builder.graph()) {}

  std::optional<Attention> ending_in(Graph::Id product) {
    const DType dtype = graph_[product].dtype();
    const Shape heads = subrange(graph_[product].shape(), 0, graph_[product].rank() - 2);
    id_ = graph_.operands(product)[0];
    const Shape scores = joined(heads, {graph_[id_].dim(-2), graph_[id_].dim(-1)});
    if (graph_[id_].elements() != scores.elements()) return std::nullopt;
    pass_casts_and_reshapes();
    const auto* softmax = reached().as<Softmax>();
    if (softmax == nullptr || softmax->axis != reached().rank() - 1 || !advance()) return std::nullopt;
    pass_casts_and_reshapes();

    Attention found;
    while (is(reached(), BinaryKind::add) && std::ssize(found.masks) < AttentionKernel::kMaxMasks) {
      const int side = comes_from_product(reached().operand(0)) ? 0 : 1;
      const Graph::Id id = graph_.operands(id_)[1 - side];
      const bool can_read = builder_.can_view(id) && (reached().dtype() == DType::f32 || dtype == DType::f16);
      const std::optional<View> mask =
          can_read ? builder_.view(id).broadcast(reached().shape()).reshaped(scores) : std::nullopt;
      if (!mask || !advance(side)) return std::nullopt;
      found.masks.insert(found.masks.begin(), *mask);
      pass_casts_and_reshapes();
    }
    for (const BinaryKind kind : {BinaryKind::mul, BinaryKind::div}) {
      const std::optional<double> number = number_in(reached(), kind);
      if (number && advance()) found.scale *= kind == BinaryKind::mul ? *number : 1 / *number;
    }
    pass_casts_and_reshapes();
    if (!is_product_for_gpu(reached()) || graph_.uses(id_) != 1 || reached().dtype() != dtype) return std::nullopt;

    const auto for_each_head = [&](const View& view, const Shape& own_heads) {
      const Shape matrix{view.shape[-2], view.shape[-1]};
      return view.broadcast(joined(own_heads, matrix)).reshaped(joined(heads, matrix)).value_or(View());
    };
    const Shape score_heads = subrange(reached().shape(), 0, reached().rank() - 2);
    const ScaledView queries = without_factors(builder_, graph_.operands(id_)[0]);
    const ScaledView keys = without_factors(builder_, graph_.operands(id_)[1]);
    found.queries = for_each_head(queries.view, score_heads);
    found.keys = for_each_head(keys.view, score_heads);
    found.values = for_each_head(builder_.view(graph_.operands(product)[1]), heads);
    found.scale *= queries.factor * keys.factor;
    if (!found.queries || !found.keys) return std::nullopt;
    std::swap(found.keys.shape[-1], found.keys.shape[-2]);
    std::swap(found.keys.strides[-1], found.keys.strides[-2]);
    return found;
  }

 private:
  const Value& reached() const { return graph_[id_]; }

  /// Goes on to an operand, if that has the same matrices and nothing else needs this value.
  bool advance(int side = 0) {
    if (reached().is_constant() || graph_.uses(id_) != 1) return false;
    const Value& source = reached().operand(side);
    if (source.elements() != reached().elements() || source.rank() < 2 || source.dim(-1) != reached().dim(-1) ||
        source.dim(-2) != reached().dim(-2) || !is_real(source.dtype())) {
      return false;
    }
    id_ = graph_.operands(id_)[side];
    return true;
  }

  void pass_casts_and_reshapes() {
    while ((reached().as<Cast>() || reached().as<Reshape>()) && advance()) {
    }
  }

  Builder& builder_;
  const Graph& graph_;
  Graph::Id id_ = -1;
};

/// The product behind the transposes and reshapes that lead to the head, if nothing else needs it.
Graph::Id source_of_head(const Builder& builder) {
  const Graph& graph = builder.graph();
  Graph::Id id = builder.group().head;
  while (!graph[id].is_constant() && (graph[id].as<Transpose>() || graph[id].as<Reshape>()) &&
         graph.uses(graph.operands(id)[0]) == 1) {
    id = graph.operands(id)[0];
  }
  return id;
}

/// Where the elements of `source` lie, if those of the head lie in `target`.
std::optional<View> placed(const Builder& builder, Graph::Id source, const View& target) {
  std::optional<View> view = target;
  for (Graph::Id id = builder.group().head; view && id != source; id = builder.graph().operands(id)[0]) {
    const Value& value = builder.graph()[id];
    const auto* op = value.as<Transpose>();
    view = op != nullptr ? view->transposed(inverted(op->order)) : view->reshaped(value.operand(0).shape());
  }
  return view;
}

View in_packs(Builder& builder, const View& view) {
  if (has_packs(builder, view)) return view;
  const View target = builder.scratch({builder.dtype(view), view.shape});
  copy(builder, view, target);
  return target;
}

void add_attention(Builder& builder, const Attention& found, const View& result, AttentionKernel kernel) {
  std::vector<View> matrices{in_packs(builder, found.queries), in_packs(builder, found.keys),
                             in_packs(builder, found.values), result};
  matrices.insert(matrices.end(), found.masks.begin(), found.masks.end());
  AttentionKernel::Matrices* const fields[]{&kernel.queries, &kernel.keys,     &kernel.values,
                                            &kernel.result,  &kernel.masks[0], &kernel.masks[1]};
  const int rank = result.shape.rank() - 2;
  std::vector<View> heads = matrices;
  for (View& each : heads) each.shape = subrange(each.shape, 0, rank), each.strides = subrange(each.strides, 0, rank);
  const Merged merged(heads);
  for (size_t i = 0; i < heads.size(); ++i) {
    *fields[i] = {merged.strided(builder, i), static_cast<int>(matrices[i].strides[-2]),
                  static_cast<int>(matrices[i].strides[-1])};
  }
  kernel.mask_count = static_cast<int>(found.masks.size());
  kernel.heads = merged.axes;

  const auto blocks_of_head = [&] { return ceil_div(kernel.query_count, kernel.busy_warps * Fragment::kRows); };
  const int64_t head_count = heads[0].shape.elements();
  while (kernel.busy_warps > 2 && 2 * head_count * blocks_of_head() <= builder.gpu().multiprocessors)
    kernel.busy_warps /= 2;
  kernel.blocks_of_head = Divisor(blocks_of_head());
  kernel.blocks = static_cast<int>(head_count * blocks_of_head());
  builder.add(Launch{kernel});
}

}  // namespace

MadeLayer make_attention(Builder& builder) {
  const Graph::Id product = source_of_head(builder);
  const Value& y = builder.graph()[product];
  if (!builder.gpu().has_tensor_cores || !is_product_for_gpu(y)) return nullptr;
  const std::optional<Attention> found = AttentionFinder(builder).ending_in(product);
  const std::optional<View> layout = placed(builder, product, builder.result());
  if (!found || !layout || layout->strides[-1] != 1) return nullptr;

  const int64_t key_depth = found->keys.shape[-1];
  const int* depth = std::ranges::lower_bound(AttentionKernel::kDepths, std::max(key_depth, y.dim(-1)));
  if (depth == std::end(AttentionKernel::kDepths) || key_depth % pack_width(y.dtype()) != 0 ||
      y.dim(-1) % pack_width(y.dtype()) != 0 ||
      AttentionKernel::shared_bytes_for(*depth, static_cast<int>(size_of(y.dtype()))) > builder.gpu().shared_bytes) {
    return nullptr;
  }
  const View staged = builder.staging();
  const Math math = *math_for(builder);
  add_attention(builder, *found, *placed(builder, product, staged),
                {.math = math == Math::f32 ? Math::split_f32 : math,
                 .depth_index = static_cast<int>(depth - AttentionKernel::kDepths),
                 .query_count = static_cast<int>(y.dim(-2)),
                 .key_count = static_cast<int>(found->keys.shape[-2]),
                 .key_depth = static_cast<int>(key_depth),
                 .value_depth = static_cast<int>(y.dim(-1)),
                 .scale = static_cast<float>(found->scale)});
  finish_from(builder, staged);
  const int64_t scores = y.elements() / y.dim(-1) * found->keys.shape[-2];
  return builder.finish("attention", 2 * static_cast<double>(scores * (key_depth + y.dim(-1))));
}

}  // namespace tercel::cuda
