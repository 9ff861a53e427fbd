// Layers for cuDNN and cuBLASLt.

#include <algorithm>

#include "devices/cuda/layers/heads.h"
#include "devices/cuda/layers/step_chain.h"

namespace tercel::cuda {
namespace {

struct Factors {
  View x;
  View weights;
  View bias;  ///< None for a MatMul.
};

/// The steps after a group's head that a library can do.
struct LibrarySteps {
  explicit LibrarySteps(const Builder& builder) {
    const Value& y = builder.head();
    StepChain chain(builder, builder.group().head);
    // With a factor of zero, cuBLAS would not look at its operands.
    if (y.as<MatMul>())
      alpha = chain.take_number(BinaryKind::mul, [](double factor) { return factor != 0; }).value_or(1);
    scaled = chain.done();
    residual =
        chain.take(BinaryKind::add, [&](Graph::Id other) { return builder.graph()[other].shape() == y.shape(); });
    rectifies = chain.take_number(BinaryKind::max, [](double low) { return low == 0; }).has_value();
    are_all = chain.left() == 0;
  }

  float alpha = 1;
  size_t scaled = 0;  ///< How many steps that stands for.
  Graph::Id residual = -1;
  bool rectifies = false;
  bool are_all = false;
};

/// A call's share of a problem, and where that starts in each tensor, in elements.
struct Piece {
  Problem problem;
  int64_t x = 0;
  int64_t weights = 0;
  int64_t result = 0;
};

/// cuBLAS has kernels that take the batch, or the tiles of columns, from an axis of the grid that ends at 65,535.
std::vector<Piece> pieces_of(const Problem& problem) {
  const auto* whole = std::get_if<Product>(&problem.core);
  if (whole == nullptr) return {{problem}};
  std::vector<Piece> pieces;
  for (int64_t item = 0; item < whole->batch; item += Product::kMaxBatch) {
    for (int64_t column = 0; column < whole->result.columns; column += Product::kMaxColumns) {
      Piece& piece = pieces.emplace_back(
          Piece{problem, item * whole->x.batch_stride + column * (whole->x.is_transposed ? 1 : whole->x.pitch),
                item * whole->weights.batch_stride, item * whole->result.batch_stride + column * whole->result.pitch});
      Product& part = std::get<Product>(piece.problem.core);
      part.batch = static_cast<std::int32_t>(std::min(Product::kMaxBatch, whole->batch - item));
      part.result.columns = std::min(Product::kMaxColumns, whole->result.columns - column);
      (part.x.is_transposed ? part.x.rows : part.x.columns) = part.result.columns;
    }
  }
  return pieces;
}

/// Queues the problem, if the library has a way.
bool try_call(Builder& builder, Problem problem, const Factors& factors, const View& residual, const View& result) {
  problem.adds_bias = static_cast<bool>(factors.bias);
  problem.adds_residual = static_cast<bool>(residual);
  std::vector<Call> calls;
  int64_t workspace_bytes = 0;
  for (Piece& piece : pieces_of(problem)) {
    const auto address = [&](View view, int64_t start) {
      if (!view) return Address();
      view.offset += start;
      const auto bytes = static_cast<std::uint32_t>(view.offset * size_of(problem.dtype));
      while (bytes % piece.problem.alignment != 0) piece.problem.alignment /= 2;
      return builder.address(view);
    };
    Call& call = calls.emplace_back(Call{nullptr, address(factors.x, piece.x), address(factors.weights, piece.weights),
                                         address(factors.bias, 0), address(residual, piece.result),
                                         address(result, piece.result)});
    call.routine = builder.site().driver().prepare(piece.problem);
    if (call.routine == nullptr) return false;
    workspace_bytes = std::max(workspace_bytes, static_cast<int64_t>(call.routine->workspace_bytes()));
  }
  const Address workspace =
      workspace_bytes > 0 ? builder.address(builder.scratch({DType::u8, {workspace_bytes}})) : Address();
  for (Call& call : calls) {
    call.workspace = workspace;
    builder.add(std::move(call));
  }
  return true;
}

/// A library does all of the steps or none: once a pass of ours has to follow, the others cost nothing there, and the
/// library has more ways to solve the bare problem.
bool solve(Builder& builder, Problem problem, const Factors& factors) {
  problem.dtype = builder.head().dtype();
  problem.allows_tf32 = builder.site().allows_tf32();
  const LibrarySteps steps(builder);
  if (auto* product = std::get_if<Product>(&problem.core)) product->alpha = steps.alpha;
  Problem fused = problem;
  fused.rectifies = steps.rectifies;
  if (steps.are_all && try_call(builder, fused, factors, steps.residual >= 0 ? builder.dense(steps.residual) : View(),
                                builder.result())) {
    return true;
  }

  const View staged = builder.staging();
  if (!try_call(builder, problem, {factors.x, factors.weights}, {}, staged)) return false;
  finish_from(builder, staged, factors.bias, steps.scaled);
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

bool library_does_all_steps(const Builder& builder) { return LibrarySteps(builder).are_all; }

MadeLayer make_library_convolution(Builder& builder) {
  const Value& y = builder.head();
  const Conv op = windows_of(y);
  const bool is_transposed = y.as<ConvTranspose>() != nullptr;
  const View weights = builder.transposed(builder.operand(1), {0, 2, 3, 1});
  const View bias = builder.dense(builder.operand(2));
  const Value& narrow = is_transposed ? y.operand(0) : y;
  const int64_t pixels = narrow.elements() / narrow.dim(3);
  const double flops = 2.0 * pixels * weights.shape.elements();

  if (is_pointwise(y)) {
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

MadeLayer make_library_matmul(Builder& builder) {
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
