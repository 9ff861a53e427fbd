#pragma once

// The core operators. Each is a plain value with a shape rule, and knows no file format and no device.
// To add one: declare it here, list it in `Op`, and give it a rule in shape_rules.cpp and a kernel in reference/.
//
// Every operator has one result. Axes are never negative. `fields` names the attributes, for dumps and fingerprints.

#include <functional>
#include <limits>
#include <span>
#include <string_view>
#include <variant>

#include "base/fingerprint.h"
#include "base/shape.h"

namespace tercel {

class GpuAccess;
class Team;
class Value;
using Operands = std::span<const Value>;

// Leaves

/// The graph's input number `index`.
struct Input {
  static constexpr std::string_view name = "Input";
  int index = 0;
  TensorType type;
  void fields(auto& field) const { field("index", index); }
  TensorType infer(Operands in) const;
};

/// A tensor that is known already. It is never written to.
struct Literal {
  static constexpr std::string_view name = "Literal";
  Tensor tensor;
  Fingerprint identity;
  void fields(auto& field) const { field("identity", identity); }
  TensorType infer(Operands in) const;
};

// Element-wise. Operands broadcast as in NumPy.

enum class UnaryKind {
  // Any number:
  abs,
  neg,
  sign,
  // Booleans and integers:
  invert,
  // Floats:
  floor,
  ceil,
  round,  ///< Ties to even.
  sqrt,
  exp,
  log,
  erf,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  sigmoid,
  softplus,    ///< log(1 + exp(x))
  silu,        ///< x * sigmoid(x)
  gelu,        ///< x * (1 + erf(x / sqrt(2))) / 2
  gelu_tanh,   ///< x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
  hard_swish,  ///< x * clamp(x / 6 + 1 / 2, 0, 1)
};
std::string_view to_string(UnaryKind kind);

struct Unary {
  static constexpr std::string_view name = "Unary";
  UnaryKind kind{};
  void fields(auto& field) const { field("kind", kind); }
  TensorType infer(Operands in) const;
};

enum class BinaryKind {
  add,
  sub,
  mul,
  div,   ///< Integers truncate, and give 0 for a zero divisor; so do the two remainders.
  mod,   ///< The remainder with the divisor's sign.
  fmod,  ///< The remainder with the dividend's sign.
  pow,
  min,  ///< This and `max` give NaN if either operand is.
  max,
  prelu,  ///< a < 0 ? a * b : a
  // Booleans and integers:
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
};
std::string_view to_string(BinaryKind kind);

/// Both operands and the result have one element type. Integers wrap.
struct Binary {
  static constexpr std::string_view name = "Binary";
  BinaryKind kind{};
  void fields(auto& field) const { field("kind", kind); }
  TensorType infer(Operands in) const;
};

enum class CompareKind { equal, less, less_equal };
std::string_view to_string(CompareKind kind);

struct Compare {
  static constexpr std::string_view name = "Compare";
  CompareKind kind{};
  void fields(auto& field) const { field("kind", kind); }
  TensorType infer(Operands in) const;
};

/// (condition, if true, if false).
struct Select {
  static constexpr std::string_view name = "Select";
  void fields(auto& /*field*/) const {}
  TensorType infer(Operands in) const;
};

/// Converts as `convert` in base/elements.h does.
struct Cast {
  static constexpr std::string_view name = "Cast";
  DType to{};
  /// The result is a half-precision type in name only, so a consumer may read the f32 operand in its place.
  bool nominal = false;
  void fields(auto& field) const { field("to", to), field("nominal", nominal); }
  TensorType infer(Operands in) const;
};

/// The same bits as another type of the same size.
struct Bitcast {
  static constexpr std::string_view name = "Bitcast";
  DType to{};
  void fields(auto& field) const { field("to", to); }
  TensorType infer(Operands in) const;
};

// Quantisation. Codes are u8 or i8, zero points are f32, and operands broadcast.

inline bool is_code(DType dtype) { return dtype == DType::u8 || dtype == DType::i8; }

/// (x, scale, zero point) to `saturate(round(x / scale) + zero point)`. Ties go to even, and NaN to the lowest code.
struct Quantize {
  static constexpr std::string_view name = "Quantize";
  DType to = DType::u8;
  /// The zero point is added before the rounding, so it need not be whole.
  bool shifts_first = false;
  void fields(auto& field) const { field("to", to), field("shifts_first", shifts_first); }
  TensorType infer(Operands in) const;
};

/// (codes, scale, zero point) to `(codes - zero point) * scale`, in the scale's type: f32, or i32 for exact sums.
struct Dequantize {
  static constexpr std::string_view name = "Dequantize";
  void fields(auto& /*field*/) const {}
  TensorType infer(Operands in) const;
};

/// (codes, a constant table of 256 codes): each byte is replaced by the entry that it numbers.
struct Lookup {
  static constexpr std::string_view name = "Lookup";
  void fields(auto& /*field*/) const {}
  TensorType infer(Operands in) const;
};

// Data movement

struct Reshape {
  static constexpr std::string_view name = "Reshape";
  Shape shape;
  void fields(auto& field) const { field("shape", shape); }
  TensorType infer(Operands in) const;
};

/// The result's axis i is the operand's axis `order[i]`.
struct Transpose {
  static constexpr std::string_view name = "Transpose";
  Dims order;
  void fields(auto& field) const { field("order", order); }
  TensorType infer(Operands in) const;
};

/// On each axis, the result's index i reads `start + i * step`. A step may be negative.
struct Slice {
  static constexpr std::string_view name = "Slice";
  Dims starts;
  Dims steps;
  Shape shape;
  void fields(auto& field) const { field("starts", starts), field("steps", steps), field("shape", shape); }
  TensorType infer(Operands in) const;
};

struct Broadcast {
  static constexpr std::string_view name = "Broadcast";
  Shape shape;
  void fields(auto& field) const { field("shape", shape); }
  TensorType infer(Operands in) const;
};

struct Concat {
  static constexpr std::string_view name = "Concat";
  int axis = 0;
  void fields(auto& field) const { field("axis", axis); }
  TensorType infer(Operands in) const;
};

/// (x, a scalar to fill with). Amounts are not negative. Padding that repeats or mirrors `x` is a `Gather`.
struct Pad {
  static constexpr std::string_view name = "Pad";
  Dims before;
  Dims after;
  void fields(auto& field) const { field("before", before), field("after", after); }
  TensorType infer(Operands in) const;
};

// Indexing. Indices are i64; a negative one counts from the end, and one out of range fails the run.

/// (x, indices): the axis is replaced by all the axes of `indices`.
struct Gather {
  static constexpr std::string_view name = "Gather";
  int axis = 0;
  void fields(auto& field) const { field("axis", axis); }
  TensorType infer(Operands in) const;
};

/// (x, indices) of one rank: each index replaces its own coordinate on the axis.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";
  int axis = 0;
  void fields(auto& field) const { field("axis", axis); }
  TensorType infer(Operands in) const;
};

enum class ScatterKind { replace, add, mul, min, max };
std::string_view to_string(ScatterKind kind);

/// (x, indices, updates): `x` with each update combined, in order, into the place that `GatherElements` would read.
struct Scatter {
  static constexpr std::string_view name = "Scatter";
  ScatterKind kind{};
  int axis = 0;
  void fields(auto& field) const { field("kind", kind), field("axis", axis); }
  TensorType infer(Operands in) const;
};

/// (rows [count, width], indices [taps, points], weights [taps, points]) to [points, width]: for each point, the
/// weighted sum of the rows that its taps name. A tap with no weight is not read. Indices that are known to be in range
/// may be f32.
struct Blend {
  static constexpr std::string_view name = "Blend";
  void fields(auto& /*field*/) const {}
  TensorType infer(Operands in) const;
};

// Along axes

enum class ReduceKind { sum, mean, product, min, max };
std::string_view to_string(ReduceKind kind);

/// The axes, in ascending order, stay with size 1. Reducing no elements gives the operation's identity.
struct Reduce {
  static constexpr std::string_view name = "Reduce";
  ReduceKind kind{};
  Dims axes;
  /// The operand is codes, and the result f32.
  bool widens = false;
  void fields(auto& field) const {
    field("kind", kind), field("axes", axes);
    if (widens) field("widens", widens);
  }
  TensorType infer(Operands in) const;
};

/// The running sum or product, each element included.
struct Accumulate {
  static constexpr std::string_view name = "Accumulate";
  ReduceKind kind{};
  int axis = 0;
  void fields(auto& field) const { field("kind", kind), field("axis", axis); }
  TensorType infer(Operands in) const;
};

/// The i64 indices of the `count` largest or smallest elements, in that order; of equals, the first comes first.
struct TopK {
  static constexpr std::string_view name = "TopK";
  int axis = 0;
  int64_t count = 1;
  bool largest = true;
  void fields(auto& field) const { field("axis", axis), field("count", count), field("largest", largest); }
  TensorType infer(Operands in) const;
};

struct Softmax {
  static constexpr std::string_view name = "Softmax";
  int axis = 0;
  void fields(auto& field) const { field("axis", axis); }
  TensorType infer(Operands in) const;
};

/// (x - mean) / sqrt(variance + epsilon) over the axes, which are in ascending order.
struct Normalize {
  static constexpr std::string_view name = "Normalize";
  Dims axes;
  double epsilon = 0;
  void fields(auto& field) const { field("axes", axes), field("epsilon", epsilon); }
  TensorType infer(Operands in) const;
};

/// (x, then for each of the axes: i32 indices [size, taps] and f32 weights [size, taps]). Along each axis, element i of
/// the result is the weighted sum of the elements that row i names, so every mode of resizing is a pair of tables.
/// The tables are constants with indices in range. With one tap the weights are ignored and `x` may have any type;
/// with more it is a float.
struct Resample {
  static constexpr std::string_view name = "Resample";
  Dims axes;
  void fields(auto& field) const { field("axes", axes); }
  TensorType infer(Operands in) const;
};

/// [..., M, K] by [..., K, N]; the leading axes broadcast. Codes may be followed by a whole zero point for each, and
/// the result is then i32, as for a `Conv`.
struct MatMul {
  static constexpr std::string_view name = "MatMul";
  void fields(auto& /*field*/) const {}
  TensorType infer(Operands in) const;
};

/// (queries, keys, values, perhaps a mask): `softmax(queries * keys * scale + mask) * values`, in which the products
/// are as for `MatMul` and the softmax is along the last axis. No format has it: the CPU device forms it.
struct Attention {
  static constexpr std::string_view name = "Attention";
  double scale = 1;
  void fields(auto& field) const { field("scale", scale); }
  TensorType infer(Operands in) const;
  /// The same in other operators.
  Value expanded(Operands in) const;
};

// Over time

enum class ActivationKind {
  sigmoid,
  tanh,              ///< alpha * tanh(beta * x)
  affine,            ///< alpha * x + beta
  hard_sigmoid,      ///< clamp(alpha * x + beta, 0, 1)
  leaky_relu,        ///< x < 0 ? alpha * x : x
  thresholded_relu,  ///< x > alpha ? x : 0
  elu,               ///< x < 0 ? alpha * (exp(x) - 1) : x
  softsign,
  softplus,
};
std::string_view to_string(ActivationKind kind);

struct Activation {
  ActivationKind kind{};
  double alpha = 1;
  double beta = 1;
  void fields(auto& field) const { field("activation", kind), field("alpha", alpha), field("beta", beta); }
};

enum class CellKind {
  plain,           ///< The candidate alone.
  gru,             ///< Update, reset, candidate. The reset gate scales the state on its way to the candidate's weights.
  gru_late_reset,  ///< It scales the state's product with them instead, plus a bias, which is the extra operand.
  lstm,            ///< Input, output, forget, candidate. The extra operand has the peephole weights of the first three.
  lstm_coupled,    ///< The forget gate is 1 minus the input gate.
};
std::string_view to_string(CellKind kind);

/// (inputs [steps, batch, gates * hidden], weights [hidden, gates * hidden], initial [batch, states * hidden], extra
/// [extras * hidden]) to the state after each step, [steps, batch, states * hidden]. A gate's sum is its input plus the
/// last hidden state times its weights. An LSTM's state is the hidden one, then the cell.
struct Recur {
  static constexpr std::string_view name = "Recur";
  CellKind cell{};
  Activation gate{ActivationKind::sigmoid};
  Activation candidate{ActivationKind::tanh};
  Activation output{ActivationKind::tanh};                ///< From an LSTM's cell to its hidden state.
  double clip = std::numeric_limits<double>::infinity();  ///< Bounds the magnitude of each sum.

  int gates() const { return cell >= CellKind::lstm ? 4 : cell >= CellKind::gru ? 3 : 1; }
  int states() const { return cell >= CellKind::lstm ? 2 : 1; }
  int extras() const { return cell >= CellKind::lstm ? 3 : cell == CellKind::gru_late_reset ? 1 : 0; }

  void fields(auto& field) const {
    field("cell", cell), gate.fields(field), candidate.fields(field), output.fields(field), field("clip", clip);
  }
  TensorType infer(Operands in) const;
};

// On images, which are always [batch, height, width, channels]

/// How a window slides along one axis.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  ///< Padding.
  int64_t after = 0;

  /// From the first tap to the last.
  int64_t extent() const { return (size - 1) * dilation + 1; }
  /// How many places the window has on an axis of this length.
  int64_t positions(int64_t length) const;
  Dims as_dims() const { return {size, stride, dilation, before, after}; }

  friend bool operator==(const Window&, const Window&) = default;
};

/// (x, weights [out, in / groups, rows, columns], bias [out]), padded with zeros. They are floats or i32.
///
/// Of codes, it is (x, weights, the zero point of x or one for each channel, the weights' zero points [out]). The zero
/// points are whole, and the result is the i32 sums of the products of the codes less their zero points.
struct Conv {
  /// Along one axis of a convolution that stands for a transposed one, whose outputs in each group are [phase of the
  /// row, phase of the column, channel]. The phases from `whole` on lack the first tap, and have zeros in its place.
  struct Phases {
    int64_t count = 1;
    int64_t whole = 1;
  };

  static constexpr std::string_view name = "Conv";
  Window rows;
  Window columns;
  int64_t groups = 1;
  Phases down;
  Phases across;

  bool lacks_taps() const { return down.whole < down.count || across.whole < across.count; }
  void fields(auto& field) const {
    field("rows", rows.as_dims()), field("columns", columns.as_dims()), field("groups", groups);
    if (lacks_taps()) field("phases", Dims{down.count, down.whole, across.count, across.whole});
  }
  TensorType infer(Operands in) const;
};

/// (x, weights [in, out / groups, rows, columns], bias [out]). Input i and tap k add to output
/// `i * stride + k * dilation - before`. The padding crops the result, and extends it where it is negative.
struct ConvTranspose {
  static constexpr std::string_view name = "ConvTranspose";
  Window rows;
  Window columns;
  int64_t groups = 1;
  void fields(auto& field) const {
    field("rows", rows.as_dims()), field("columns", columns.as_dims()), field("groups", groups);
  }
  TensorType infer(Operands in) const;
};

/// The sum or the maximum of each window, padding left out. Both keep a NaN. An average is a sum times a constant.
struct Pool {
  static constexpr std::string_view name = "Pool";
  ReduceKind kind{};
  Window rows;
  Window columns;
  void fields(auto& field) const {
    field("kind", kind), field("rows", rows.as_dims()), field("columns", columns.as_dims());
  }
  TensorType infer(Operands in) const;
};

/// (jobs: u32 [batch, words]) to f32 [batch, height, width, channels]. Each row holds a `FrameJob` of
/// frames/frame_job.h, which says where a frame lies and how it becomes an image. That is data, so one plan serves
/// every frame and region.
struct ReadFrames {
  static constexpr std::string_view name = "ReadFrames";
  int64_t height = 1;
  int64_t width = 1;
  int64_t channels = 3;
  void fields(auto& field) const { field("height", height), field("width", width), field("channels", channels); }
  TensorType infer(Operands in) const;
};

// Users' own

/// A function of dense tensors that no rewrite can see into. It is never a constant, whatever its operands are.
struct Custom {
  /// What the device lends it.
  struct Site {
    Team* team = nullptr;  ///< The run's. Without one, the function may form its own, of up to `threads`.
    int threads = 1;
    GpuAccess* gpu = nullptr;  ///< Null if the tensors are on the host.
  };

  static constexpr std::string_view name = "Custom";
  std::function<void(std::span<const Tensor> operands, const Tensor& result, const Site&)> function;
  Fingerprint identity;
  TensorType type;
  bool runs_on_gpu = false;
  void fields(auto& field) const { field("identity", identity); }
  TensorType infer(Operands /*in*/) const { return type; }
};

using Op = std::variant<Input, Literal, Unary, Binary, Compare, Select, Cast, Bitcast, Quantize, Dequantize, Lookup,
                        Reshape, Transpose, Slice, Broadcast, Concat, Pad, Gather, GatherElements, Scatter, Blend,
                        Reduce, Accumulate, TopK, Softmax, Normalize, Resample, MatMul, Attention, Recur, Conv,
                        ConvTranspose, Pool, ReadFrames, Custom>;

/// "Conv", or for the element-wise families the member's name, such as "add".
std::string_view name_of(const Op& op);

}  // namespace tercel
