#include "graph/ops.h"

#include <array>

namespace tercel {

std::string_view to_string(UnaryKind kind) {
  constexpr std::array kNames{"abs",      "neg",  "sign", "invert",    "floor",     "ceil",  "round", "sqrt",
                              "exp",      "log",  "erf",  "sin",       "cos",       "tan",   "asin",  "acos",
                              "atan",     "sinh", "cosh", "tanh",      "asinh",     "acosh", "atanh", "sigmoid",
                              "softplus", "silu", "gelu", "gelu_tanh", "hard_swish"};
  static_assert(kNames.size() == static_cast<size_t>(UnaryKind::hard_swish) + 1);
  return kNames[static_cast<size_t>(kind)];
}

std::string_view to_string(BinaryKind kind) {
  constexpr std::array kNames{"add", "sub",   "mul",     "div",    "mod",     "fmod",       "pow",        "min",
                              "max", "prelu", "bit_and", "bit_or", "bit_xor", "shift_left", "shift_right"};
  static_assert(kNames.size() == static_cast<size_t>(BinaryKind::shift_right) + 1);
  return kNames[static_cast<size_t>(kind)];
}

std::string_view to_string(CompareKind kind) {
  return std::array{"equal", "less", "less_equal"}[static_cast<size_t>(kind)];
}

std::string_view to_string(ScatterKind kind) {
  return std::array{"replace", "add", "mul", "min", "max"}[static_cast<size_t>(kind)];
}

std::string_view to_string(ReduceKind kind) {
  return std::array{"sum", "mean", "product", "min", "max"}[static_cast<size_t>(kind)];
}

std::string_view to_string(ActivationKind kind) {
  constexpr std::array kNames{"sigmoid",          "tanh", "affine",   "hard_sigmoid", "leaky_relu",
                              "thresholded_relu", "elu",  "softsign", "softplus"};
  static_assert(kNames.size() == static_cast<size_t>(ActivationKind::softplus) + 1);
  return kNames[static_cast<size_t>(kind)];
}

std::string_view to_string(CellKind kind) {
  return std::array{"plain", "gru", "gru_late_reset", "lstm", "lstm_coupled"}[static_cast<size_t>(kind)];
}

std::string_view name_of(const Op& op) {
  if (const auto* unary = std::get_if<Unary>(&op)) return to_string(unary->kind);
  if (const auto* binary = std::get_if<Binary>(&op)) return to_string(binary->kind);
  if (const auto* compare = std::get_if<Compare>(&op)) return to_string(compare->kind);
  return std::visit([](const auto& held) { return held.name; }, op);
}

}  // namespace tercel
