#pragma once

#include <optional>
#include <span>

#include "base/function_ref.h"
#include "graph/build.h"
#include "graph/graph.h"

namespace tercel {

/// A value that a rule may replace. Its operands have been rewritten already.
struct Site {
  const Value& value;
  /// Whether anything else reads the first operand, or what that transposes. A rule that absorbed it would compute it
  /// twice.
  bool shares_operand = false;
  /// Whether its last bit may decide a later rounding or comparison. A rule must then keep each step's own rounding.
  bool is_exact = false;
  bool has_several_users = false;
  /// Of the first operand, its first operand and so on, how many in a row nothing else reads.
  int private_depth = 0;
};

/// Returns an equal value that is better in some way, or no value.
using Rule = Value (*)(const Site&);

/// Visits every computed value once, operands first, and gives each rule in turn a try at it. Throws if a rule changes
/// a value's type or shape.
Graph rewrite(Graph graph, std::span<const Rule> rules);

/// The same for one rule, which may know more of the graph than its site.
Graph rewrite(Graph graph, FunctionRef<Value(const Site&)> rule);

/// `op` on the operands of `value`, but with `first` as the first.
Value with_first_operand(Op op, const Value& value, const Value& first);

// For matching. pattern.h has whole formulas.

inline bool is(const Value& value, UnaryKind kind) { return value.as<Unary>() && value.as<Unary>()->kind == kind; }
inline bool is(const Value& value, BinaryKind kind) { return value.as<Binary>() && value.as<Binary>()->kind == kind; }
inline bool commutes(BinaryKind kind) {
  return kind == BinaryKind::add || kind == BinaryKind::mul || kind == BinaryKind::min || kind == BinaryKind::max;
}
inline bool same(const Value& a, const Value& b) { return a.fingerprint() == b.fingerprint(); }

/// Whether each element of the result depends on the operands' elements at the same place alone.
bool is_elementwise(const Value& value);

/// Whether each element of the result is one of the first operand's, picked by its place or as the largest. A rising
/// function then gives the same before it as after it.
bool only_picks_elements(const Value& value);

/// Whether floats are integers in all but their type, as far as their making shows.
bool holds_integers(const Value& value);

/// Whether anything is quantised or dequantised as the graph runs.
bool is_quantized(const Graph& graph);

/// Whether `value` is a `Conv` in which each channel is made from that channel alone.
bool is_depthwise(const Value& value);

/// The `c` in `kind(x, c)`, if `value` is that and `c` is one constant number.
std::optional<double> number_in(const Value& value, BinaryKind kind);

/// Whether `value` has one element, or one for each place on the last axis.
inline bool is_per_channel(const Value& value) { return value.rank() == 0 || value.elements() == value.dim(-1); }

}  // namespace tercel
