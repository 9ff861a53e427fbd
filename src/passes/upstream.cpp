#include "passes/upstream.h"

#include <algorithm>
#include <cmath>

#include "passes/rewrite.h"
#include "reference/reference.h"

namespace tercel {
namespace {

/// Beside a number of this size, every denormal is lost in rounding.
constexpr double kSwallowsDenormals = 0x1p-100;
/// A factor under this leaves a denormal far below anything that a model gives a meaning to.
constexpr double kRevivesDenormals = 0x1p60;

/// Marks the operands of each value that `magnifies` a difference, and from those, back through each that `keeps` one.
std::vector<bool> mark_upstream(const Graph& graph, bool (*magnifies)(const Value&), bool (*keeps)(const Value&)) {
  std::vector<bool> marks(graph.size());
  for (Graph::Id id = graph.size() - 1; id >= 0; --id) {
    const Value& value = graph[id];
    if (value.is_constant() || !(magnifies(value) || (marks[id] && keeps(value)))) continue;
    for (const Graph::Id operand : graph.operands(id)) marks[operand] = is_float(graph[operand].dtype());
  }
  return marks;
}

/// No format says in which order these add their terms.
bool is_weighted_sum(const Value& y) {
  return y.as<Conv>() || y.as<ConvTranspose>() || y.as<MatMul>() || y.as<Attention>() || y.as<Recur>();
}

bool is_step_function(const Value& y) {
  using enum UnaryKind;
  return is(y, floor) || is(y, ceil) || is(y, round) || is(y, sign) || is(y, BinaryKind::mod) ||
         is(y, BinaryKind::fmod) || y.as<Compare>() || y.as<Bitcast>() || (y.as<Cast>() && !is_float(y.dtype()));
}

/// Whether every engine gives the same bits for it.
bool is_exactly_defined(const Value& y) {
  if (const auto* op = y.as<Unary>()) return op->kind <= UnaryKind::sqrt || op->kind == UnaryKind::hard_swish;
  return !is_weighted_sum(y) && !y.as<Softmax>() && !y.as<Normalize>();
}

/// The size of the number that `y` adds, multiplies by or is bounded by, if it has one.
std::optional<double> size_of_number(const Value& y) {
  if (const auto* op = y.as<Normalize>()) return op->epsilon;
  if (!y.as<Binary>()) return std::nullopt;
  const std::optional<double> number = reference::scalar_value(y.operand(y.operand(0).is_constant() ? 0 : 1));
  return number ? std::optional(std::abs(*number)) : std::nullopt;
}

bool magnifies_denormals(const Value& y) {
  if (y.as<Unary>() && (is(y, UnaryKind::log) || is(y, UnaryKind::sqrt))) return true;
  if (is(y, BinaryKind::pow) || (is(y, BinaryKind::div) && !y.operand(1).is_constant())) return true;
  if (y.as<Cast>()) return y.dtype() == DType::boolean;
  if (is_step_function(y)) return !is(y, UnaryKind::round);
  if (y.dtype() != DType::f32) return false;
  const std::optional<double> size = size_of_number(y);
  if (!size) return false;
  if (is(y, BinaryKind::mul) && *size > kRevivesDenormals) return true;
  if (is(y, BinaryKind::div)) return *size < 1 / kRevivesDenormals;
  return *size < kSwallowsDenormals && (*size > 0 || y.as<Normalize>());
}

bool keeps_denormals(const Value& y) {
  const bool shifts = is(y, BinaryKind::add) || is(y, BinaryKind::sub);
  return !is_weighted_sum(y) && !(shifts && size_of_number(y) >= kSwallowsDenormals);
}

}  // namespace

std::vector<bool> find_exact_values(const Graph& graph) {
  return mark_upstream(graph, is_step_function, is_exactly_defined);
}

std::vector<bool> find_denormal_values(const Graph& graph) {
  std::vector<bool> marks = mark_upstream(graph, magnifies_denormals, keeps_denormals);
  // What magnifies a denormal has to read it as one.
  const auto is_marked = [&](Graph::Id id) { return marks[id]; };
  for (Graph::Id id = graph.size() - 1; id >= 0; --id) {
    if (std::ranges::any_of(graph.operands(id), is_marked) && magnifies_denormals(graph[id])) marks[id] = true;
  }
  return marks;
}

}  // namespace tercel
