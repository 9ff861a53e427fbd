// What cuDNN and cuBLASLt are documented to compute, from nothing but the numbers that they would be given.

#include <cstring>
#include <string>

#include "devices/cuda/kernels/problem.h"
#include "devices/cuda/kernels/quads.h"
#include "simulated_gpu/host_kernels.h"
#include "tercel/error.h"

namespace tercel::cuda {
namespace {

using std::int64_t;

void insist(bool holds, const char* rule) {
  if (!holds) throw Error(ErrorCode::device, std::string("a library would refuse this call: ") + rule);
}

struct HostRoutine final : Routine {
  explicit HostRoutine(const Problem& given) : problem(given) {}
  std::size_t workspace_bytes() const override { return problem.adds_bias ? 0 : 300; }

  Problem problem;
};

/// The sizes of a matrix as it is multiplied.
int64_t rows_of(const Product::Matrix& matrix) { return matrix.is_transposed ? matrix.columns : matrix.rows; }
int64_t columns_of(const Product::Matrix& matrix) { return matrix.is_transposed ? matrix.rows : matrix.columns; }

void validate(const Product& product) {
  for (const Product::Matrix& matrix : {product.weights, product.x, product.result}) {
    insist(matrix.rows > 0 && matrix.columns > 0 && matrix.pitch >= matrix.rows && matrix.batch_stride >= 0, "layout");
  }
  insist(product.batch <= 65'535 && product.result.columns <= 1 << 21, "the size of a grid");
  insist(!product.result.is_transposed && rows_of(product.weights) == product.result.rows &&
             columns_of(product.weights) == rows_of(product.x) && columns_of(product.x) == product.result.columns,
         "the matrices' sizes");
}

void validate(const Convolution& conv) {
  const auto& wide = (conv.is_transposed ? conv.result : conv.x).sizes;
  const auto& narrow = (conv.is_transposed ? conv.x : conv.result).sizes;
  const auto& filter = conv.weights.sizes;
  insist(wide[0] == narrow[0] && filter[0] == narrow[1] && wide[1] % filter[1] == 0 &&
             narrow[1] % (wide[1] / filter[1]) == 0,
         "batch, channels and groups");
  for (const int axis : {0, 1}) {
    const int64_t room = wide[2 + axis] + 2 * conv.padding[axis] - (filter[2 + axis] - 1) * conv.dilations[axis] - 1;
    insist(conv.padding[axis] >= 0 && room >= 0 && narrow[2 + axis] == room / conv.strides[axis] + 1,
           "the image's size");
  }
}

class Solver {
 public:
  Solver(const Problem& problem, const Arguments& arguments) : problem_(problem), arguments_(arguments) {}

  void operator()(const Product& product) const {
    const auto index = [](const Product::Matrix& matrix, int64_t item, int64_t row, int64_t column) {
      return item * matrix.batch_stride +
             (matrix.is_transposed ? row * matrix.pitch + column : column * matrix.pitch + row);
    };
    for (int64_t item = 0; item < product.batch; ++item) {
      for (int64_t column = 0; column < product.result.columns; ++column) {
        for (int64_t row = 0; row < product.result.rows; ++row) {
          const double sum = dot(index(product.weights, item, row, 0), index(product.weights, 0, 0, 1),
                                 index(product.x, item, 0, column), index(product.x, 0, 1, 0), rows_of(product.x));
          finish(index(product.result, item, row, column), row, product.alpha * sum);
        }
      }
    }
  }

  void operator()(const Convolution& conv) const {
    const auto [batch, channels, rows, columns] = conv.result.sizes;
    for (int64_t pixel = 0; pixel < batch * rows * columns; ++pixel) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const Place place{pixel / columns / rows, channel, pixel / columns % rows, pixel % columns};
        finish(index_in(conv.result, place), channel, convolved(conv, place));
      }
    }
  }

 private:
  using Place = std::array<int64_t, 4>;

  static int64_t index_in(const Convolution::Layout& layout, const Place& place) {
    const auto& strides = layout.strides;
    return place[0] * strides[0] + place[1] * strides[1] + place[2] * strides[2] + place[3] * strides[3];
  }

  /// The place in `x` that a tap brings to a place in the result, or -1.
  static int64_t source(const Convolution& conv, int axis, int64_t place, int64_t tap) {
    const int64_t shift = tap * conv.dilations[axis] - conv.padding[axis];
    const int64_t stride = conv.strides[axis];
    if (conv.is_transposed && (place - shift) % stride != 0) return -1;
    const int64_t found = conv.is_transposed ? (place - shift) / stride : place * stride + shift;
    return found < conv.x.sizes[2 + axis] ? found : -1;
  }

  double convolved(const Convolution& conv, const Place& place) const {
    const auto& filter = conv.weights.sizes;
    const int64_t groups = (conv.is_transposed ? conv.result : conv.x).sizes[1] / filter[1];
    const int64_t inputs = conv.x.sizes[1] / groups;
    const int64_t outputs = conv.result.sizes[1] / groups;
    const int64_t first_input = place[1] / outputs * inputs;
    double sum = 0;
    for (int64_t i = 0; i < filter[2]; ++i) {
      for (int64_t j = 0; j < filter[3]; ++j) {
        const Place from{place[0], first_input, source(conv, 0, place[2], i), source(conv, 1, place[3], j)};
        if (from[2] < 0 || from[3] < 0) continue;
        const Place tap = conv.is_transposed ? Place{first_input, place[1] % outputs, i, j} : Place{place[1], 0, i, j};
        sum += dot(index_in(conv.weights, tap), conv.weights.strides[conv.is_transposed ? 0 : 1],
                   index_in(conv.x, from), conv.x.strides[1], inputs);
      }
    }
    return sum;
  }

  float element(const void* tensor, int64_t index) const {
    return problem_.dtype == DType::f16 ? widened(static_cast<const Float16*>(tensor)[index])
                                        : static_cast<const float*>(tensor)[index];
  }

  double dot(int64_t weight, int64_t weight_stride, int64_t x, int64_t x_stride, int64_t count) const {
    double sum = 0;
    for (int64_t k = 0; k < count; ++k) {
      sum += double{element(arguments_.weights, weight + k * weight_stride)} * element(arguments_.x, x + k * x_stride);
    }
    return sum;
  }

  void finish(int64_t index, int64_t channel, double sum) const {
    if (problem_.adds_residual) sum += element(arguments_.residual, index);
    if (problem_.adds_bias) sum += element(arguments_.bias, channel);
    const Address result{.base = static_cast<std::byte*>(arguments_.result), .dtype = problem_.dtype};
    store(result, static_cast<int>(index), static_cast<float>(problem_.rectifies && sum < 0 ? 0 : sum));
  }

  const Problem& problem_;
  const Arguments& arguments_;
};

}  // namespace

std::shared_ptr<const Routine> prepare_on_host(const Problem& problem) {
  std::visit([](const auto& core) { validate(core); }, problem.core);
  const auto* conv = std::get_if<Convolution>(&problem.core);
  const bool is_fused = problem.adds_bias || problem.adds_residual || problem.rectifies;
  if (conv != nullptr && is_fused && (conv->is_transposed || conv->result.sizes[1] % 2 != 0)) return nullptr;
  return std::make_shared<HostRoutine>(problem);
}

void call_on_host(const Routine& routine, const Arguments& arguments) {
  const Problem& problem = static_cast<const HostRoutine&>(routine).problem;
  const auto is_aligned = [](const void* address, std::size_t bytes) {
    return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
  };
  for (const void* address : {arguments.x, arguments.weights, arguments.bias, arguments.residual,
                              static_cast<const void*>(arguments.result)}) {
    insist(is_aligned(address, problem.alignment), "an address's alignment");
  }
  insist((arguments.bias != nullptr) == problem.adds_bias && (arguments.residual != nullptr) == problem.adds_residual,
         "the tensors that it names");
  insist(is_aligned(arguments.workspace, 256), "the workspace's alignment");
  if (routine.workspace_bytes() > 0) std::memset(arguments.workspace, 0xFF, routine.workspace_bytes());
  std::visit(Solver(problem, arguments), problem.core);
}

}  // namespace tercel::cuda
