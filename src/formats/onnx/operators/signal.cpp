// Fourier transforms and their windows. Complex numbers are a last axis of size 2.

#include <numbers>

#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"
#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::onnx {
namespace {

using namespace compose;

// A transform is one matrix product, which suits the sides of a feature map; the matrix for this length takes 256 MB.
constexpr int64_t kMaxTransformLength = 4096;

constexpr double kTurn = 2 * std::numbers::pi;

struct Transform {
  int64_t length = 0;
  bool inverse = false;
  bool one_sided = false;  ///< The spectrum is that of a real signal, and lacks its mirrored half.

  int64_t spectrum_length() const { return one_sided ? length / 2 + 1 : length; }
};

/// The transform as [inputs, 2, outputs, 2], in f64.
Value transform_matrix(const Transform& transform, int64_t inputs, int64_t outputs) {
  const auto length = static_cast<double>(transform.length);
  const Value angles = cast(iota(transform.length), DType::f64) * ((transform.inverse ? kTurn : -kTurn) / length);
  const Value rows = positions_along(0, 4, inputs);
  const auto wrapped = [&](const Value& x) { return binary(BinaryKind::mod, x, scalar_like(length, x)); };
  const Value phases = wrapped(rows * positions_along(2, 4, outputs));
  const Value cosines = gather(unary(UnaryKind::cos, angles), phases, 0);
  const Value sines = gather(unary(UnaryKind::sin, angles), phases, 0);
  Value matrix = concat({concat({cosines, sines}, 3), concat({-sines, cosines}, 3)}, 1);
  if (!transform.inverse) return matrix;
  if (!transform.one_sided) return matrix / length;
  // A frequency also stands for its mirror image, unless it is its own.
  return matrix * ((2 - cast(equal(wrapped(rows * 2), scalar_like(0, rows)), DType::f64)) / length);
}

/// Along the last axis but one. A signal is cut to the transform's length, or taken as padded with zeros.
Value fourier(const Value& x, const Transform& transform) {
  require(x.dim(-1) == 1 || x.dim(-1) == 2, "{} holds neither real nor complex numbers", x);
  require(transform.length >= 1, "a transform cannot have length {}", transform.length);
  if (transform.length > kMaxTransformLength) {
    fail(ErrorCode::unsupported, "a transform of length {} is past the limit of {}", transform.length,
         kMaxTransformLength);
  }
  const int64_t inputs = std::min(x.dim(-2), transform.inverse ? transform.spectrum_length() : transform.length);
  const int64_t outputs = transform.inverse ? transform.length : transform.spectrum_length();
  const int64_t parts = transform.inverse && transform.one_sided ? 1 : 2;
  const Value matrix = slice(slice(transform_matrix(transform, inputs, outputs), 1, 0, x.dim(-1)), 3, 0, parts);
  const Value y = matmul(flatten(slice(x, -2, 0, inputs), -2), flatten(cast(matrix, x.dtype()), 2));
  return reshape(y, joined(subrange(x.shape(), 0, x.rank() - 2), {outputs, parts}));
}

Value lower_dft(Node& node) {
  const Value x = node.input(0);
  const int64_t given = node.has_input(2) ? node.integer(2) : node.get<int64_t>("axis", node.version() < 20 ? 1 : -2);
  const int axis = resolve_axis(given, x.rank());
  require(axis < x.rank() - 1, "the last axis of {} holds the parts of a number", x);
  Transform transform{x.dim(axis), flag(node, "inverse"), flag(node, "onesided")};
  if (transform.inverse && transform.one_sided) transform.length = 2 * (transform.length - 1);
  if (node.has_input(1)) transform.length = node.integer(1);
  return move_axis(fourier(move_axis(x, axis, -2), transform), -2, axis);
}

Value lower_stft(Node& node) {
  const Value x = node.input(0);
  const Value window = optional_input(node, 2);
  require(x.rank() == 3, "expected a batch of signals, got {}", x);
  const int64_t length = node.has_input(3) ? node.integer(3) : window ? window.elements() : x.dim(1);
  const Window frame{.size = length, .stride = node.integer(1)};
  const Value starts = positions_along(0, 2, frame.positions(x.dim(1))) * static_cast<double>(frame.stride);
  const Value frames = gather(x, starts + positions_along(1, 2, length), 1);
  return fourier(window ? frames * reshape(window, {length, 1}) : frames,
                 {.length = length, .one_sided = flag(node, "onesided", true)});
}

Lowered in_output_type(Node& node, const Value& y) {
  return Lowered::exactly({cast(y, to_dtype(node.get<int64_t>("output_datatype", 1)))});
}

/// The sum of `coefficients[k] * cos(k * angle)` over one turn.
Lowered cosine_window(Node& node, std::initializer_list<double> coefficients) {
  const int64_t size = table_size(node.integer(0));
  const auto period = static_cast<double>(flag(node, "periodic", true) ? size : size - 1);
  const Value angles = cast(iota(size), DType::f64) * (kTurn / period);
  Value window = scalar(0, DType::f64);
  double harmonic = 0;
  for (const double coefficient : coefficients)
    window = window + coefficient * unary(UnaryKind::cos, angles * harmonic++);
  return in_output_type(node, window);
}

Lowered lower_hamming_window(Node& node) {
  if (node.version() < 29) return cosine_window(node, {25.0 / 46, -21.0 / 46});
  return cosine_window(node, {node.get<double>("alpha", 0.54F), -node.get<double>("beta", 0.46F)});
}

Lowered lower_mel_weight_matrix(Node& node) {
  const int64_t bands = table_size(node.integer(0));
  const int64_t length = table_size(node.integer(1));
  const auto number = [&](size_t index) { return cast(reshape(node.input(index), {}), DType::f64); };
  // Mels are a multiple of this, and the factor cancels.
  const auto pitch = [&](size_t index) { return log1p(number(index) / 700); };
  const Value pitches =
      pitch(3) + cast(iota(bands + 2), DType::f64) * ((pitch(4) - pitch(3)) / static_cast<double>(bands + 2));
  const Value corners = floor(700 * expm1(pitches) * static_cast<double>(length + 1) / number(2));
  const Value peaks = slice(corners, 0, 1, bands);
  const Value bins = cast(positions_along(0, 2, length / 2 + 1), DType::f64);
  const Value feet = select(less(bins, peaks), slice(corners, 0, 0, bands), slice(corners, 0, 2, bands));
  return in_output_type(node, relu(1 - abs(bins - peaks) / maximum(abs(feet - peaks), scalar_like(1, bins))));
}

}  // namespace

void add_signal(OperatorTable& table) {
  table.add("BlackmanWindow", [](Node& node) { return cosine_window(node, {0.42, -0.5, 0.08}); });
  table.add("DFT", lower_dft);
  table.add("HammingWindow", lower_hamming_window);
  table.add("HannWindow", [](Node& node) { return cosine_window(node, {0.5, -0.5}); });
  table.add("MelWeightMatrix", lower_mel_weight_matrix);
  table.add("STFT", lower_stft);
}

}  // namespace tercel::onnx
