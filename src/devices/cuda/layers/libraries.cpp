// Layers for cuDNN and cuBLASLt.

#include <algorithm>

#include "devices/cuda/layers/heads.h"
#include "passes/rewrite.h"

namespace tercel::cuda {
namespace {

struct Factors {
  View x;
  View weights;
  View bias;  ///< None for a MatMul.
};

/// Follows the steps after a group's head, for as long as a library can do them.
class LibraryFusion {
 public:
  explicit LibraryFusion(const Builder& builder) : graph_(builder.graph()), group_(builder.group()) {}

  size_t done() const { return done_; }
  bool is_complete() const { return done_ == group_.steps.size(); }

  /// Takes the next step if it is `kind(the value so far, other)` and `suits(other)`. Returns `other`, or -1.
  Graph::Id take(BinaryKind kind, FunctionRef<bool(const Value& step, const Value& other)> suits) {
    if (is_complete()) return -1;
    const Graph::Id reached = done_ == 0 ? group_.head : group_.steps[done_ - 1];
    const Graph::Id step = group_.steps[done_];
    const std::span operands = graph_.operands(step);
    if (!is(graph_[step], kind) || graph_.uses(reached) != 1 || std::ranges::count(operands, reached) != 1) return -1;
    const Graph::Id other = operands[operands[0] == reached ? 1 : 0];
    if (!suits(graph_[step], graph_[other])) return -1;
    ++done_;
    return other;
  }

 private:
  const Graph& graph_;
  const Fusion::Group& group_;
  size_t done_ = 0;
};

/// Queues the problem, if the library has a way.
bool try_call(Builder& builder, Problem problem, const Factors& factors, const View& residual, const View& result) {
  const auto address = [&](const View& view) {
    if (!view) return Address();
    const auto bytes = static_cast<std::uint32_t>(view.offset * size_of(problem.dtype));
    while (bytes % problem.alignment != 0) problem.alignment /= 2;
    return builder.address(view);
  };
  problem.adds_bias = static_cast<bool>(factors.bias);
  problem.adds_residual = static_cast<bool>(residual);
  Call call{nullptr,           address(factors.x), address(factors.weights), address(factors.bias),
            address(residual), address(result)};
  call.routine = builder.site().driver().prepare(problem);
  if (call.routine == nullptr) return false;
  if (const auto bytes = static_cast<int64_t>(call.routine->workspace_bytes()); bytes > 0) {
    call.workspace = builder.address(builder.scratch({DType::u8, {bytes}}));
  }
  builder.add(std::move(call));
  return true;
}

/// A library does all of the steps or none: once a pass of ours has to follow, the others cost nothing there, and the
/// library has more ways to solve the bare problem.
bool solve(Builder& builder, Problem problem, const Factors& factors) {
  problem.dtype = builder.head().dtype();
  problem.allows_tf32 = builder.site().allows_tf32();
  LibraryFusion steps(builder);
  if (auto* product = std::get_if<Product>(&problem.core); product != nullptr && !factors.bias) {
    steps.take(BinaryKind::mul, [&](const Value& step, const Value& /*other*/) {
      const std::optional<double> factor = number_in(step, BinaryKind::mul);
      // With a factor of zero, cuBLAS would not look at its operands.
      if (factor.value_or(0) != 0) product->alpha = static_cast<float>(*factor);
      return factor.value_or(0) != 0;
    });
  }
  const size_t scaled = steps.done();
  const Graph::Id residual =
      steps.take(BinaryKind::add, [](const Value& step, const Value& other) { return other.shape() == step.shape(); });
  Problem fused = problem;
  fused.rectifies = steps.take(BinaryKind::max, [](const Value& step, const Value& /*other*/) {
    return number_in(step, BinaryKind::max) == 0.0;
  }) >= 0;
  if (steps.is_complete() &&
      try_call(builder, fused, factors, residual >= 0 ? builder.dense(residual) : View(), builder.result())) {
    return true;
  }

  const View staged = builder.staging();
  if (!try_call(builder, problem, {factors.x, factors.weights}, {}, staged)) return false;
  finish_from(builder, staged, factors.bias, scaled);
  return true;
}

/// A view of [batch, rows, columns] as cuBLAS sees it. In column-major order, that is its transpose.
std::optional<Product::Matrix> as_matrix(const View& view) {
  const int64_t batch_stride = view.shape[0] > 1 ? view.strides[0] : 0;
  for (const int along : {2, 1}) {
    const int64_t rows = view.shape[along];
    const int64_t columns = view.shape[3 - along];
    const int64_t pitch = columns > 1 ? view.strides[3 - along] : rows;
    if ((rows == 1 || view.strides[along] == 1) && pitch >= rows && batch_stride >= 0) {
      return Product::Matrix{rows, columns, pitch, batch_stride, along == 1};
    }
  }
  return std::nullopt;
}

/// `view` in the shape [batch, rows, columns], copied if cuBLAS cannot read it where it is.
View as_matrices(Builder& builder, const View& view, const Shape& shape) {
  if (const std::optional<View> direct = view.reshaped(shape); direct && as_matrix(*direct)) return *direct;
  const View target = builder.scratch({builder.dtype(view), view.shape});
  copy(builder, view, target);
  return *target.reshaped(shape);
}

/// The transpose of `x * weights` is `weights' * x'`, so swapping the factors makes up for the order in memory.
bool multiply(Builder& builder, const Factors& factors) {
  const Shape shape{factors.x.shape[0], factors.x.shape[1], factors.weights.shape[2]};
  return solve(builder,
               {Product{*as_matrix(factors.weights), *as_matrix(factors.x), *as_matrix(View::dense(0, shape)),
                        static_cast<std::int32_t>(shape[0])}},
               factors);
}

Convolution::Layout channels_last(const Shape& shape) {
  const Dims strides = dense_strides(shape);
  return {{shape[0], shape[3], shape[1], shape[2]}, {strides[0], strides[3], strides[1], strides[2]}};
}

Conv windows_of(const Value& conv) {
  const auto* op = conv.as<ConvTranspose>();
  return op != nullptr ? Conv{op->rows, op->columns, op->groups} : *conv.as<Conv>();
}

}  // namespace

bool has_even_padding(const Value& conv) {
  const Conv op = windows_of(conv);
  const Value& wide = conv.as<Conv>() ? conv.operand(0) : conv;
  const Value& narrow = conv.as<Conv>() ? conv : conv.operand(0);
  const auto suits = [&](const Window& window, int axis) {
    const int64_t room = wide.dim(axis) + 2 * window.before - window.extent();
    return window.before >= 0 && room >= 0 && room / window.stride + 1 == narrow.dim(axis);
  };
  return suits(op.rows, 1) && suits(op.columns, 2);
}

MadeLayer make_convolution(Builder& builder) {
  const Value& y = builder.head();
  const Conv op = windows_of(y);
  const bool is_transposed = y.as<ConvTranspose>() != nullptr;
  const View weights = builder.transposed(builder.operand(1), {0, 2, 3, 1});
  const View bias = builder.dense(builder.operand(2));
  const Value& narrow = is_transposed ? y.operand(0) : y;
  const int64_t pixels = narrow.elements() / narrow.dim(3);
  const double flops = 2.0 * pixels * weights.shape.elements();

  if (!is_transposed && op.groups == 1 && op.rows == Window() && op.columns == Window()) {
    const int64_t depth = weights.shape[3];
    const View x = as_matrices(builder, builder.view(builder.operand(0)), {1, pixels, depth});
    if (!multiply(builder, {x, weights.reshaped({1, y.dim(3), depth})->transposed({0, 2, 1}), bias})) return nullptr;
    return builder.finish("cuBLASLt conv 1x1", flops);
  }
  const View x = builder.dense(builder.operand(0));
  const Convolution convolution{.x = channels_last(x.shape),
                                .weights = channels_last(weights.shape),
                                .result = channels_last(y.shape()),
                                .padding = {op.rows.before, op.columns.before},
                                .strides = {op.rows.stride, op.columns.stride},
                                .dilations = {op.rows.dilation, op.columns.dilation},
                                .is_transposed = is_transposed};
  if (!solve(builder, {convolution}, {x, weights, bias})) return nullptr;
  return builder.finish(
      fmt::format("cuDNN {}conv {}x{}", is_transposed ? "transposed " : "", op.rows.size, op.columns.size), flops);
}

MadeLayer make_matmul(Builder& builder) {
  const Value& y = builder.head();
  const Shape batch = subrange(y.shape(), 0, y.rank() - 2);
  const auto factor = [&](int index) {
    const Shape matrix{y.operand(index).dim(-2), y.operand(index).dim(-1)};
    return as_matrices(builder, builder.view(builder.operand(index)).broadcast(joined(batch, matrix)),
                       joined({batch.elements()}, matrix));
  };
  if (!multiply(builder, {factor(0), factor(1)})) return nullptr;
  return builder.finish("cuBLASLt matmul", 2.0 * y.elements() * y.operand(0).dim(-1));
}

}  // namespace tercel::cuda
