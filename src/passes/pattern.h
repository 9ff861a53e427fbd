#pragma once

// Patterns let a rewrite be written as the formula that it matches:
//
//   Capture x;
//   if (matches(y, x * sigmoid(x))) return unary(UnaryKind::silu, *x);
//
// A variable that stands twice must match the same thing twice. Both orders of a commutative operation are tried.

#include <concepts>
#include <optional>
#include <type_traits>

#include "base/function_ref.h"
#include "passes/rewrite.h"
#include "reference/reference.h"

namespace tercel::patterns {

/// The rest of a match. A pattern calls it for each way in which it fits a value, until it returns true.
using Rest = FunctionRef<bool()>;

/// `fits(value, rest)` says whether the value fits in a way that the rest accepts.
template <class Fits>
struct Pattern {
  explicit Pattern(Fits function) : fits(std::move(function)) {}

  Fits fits;
};

/// What a pattern found. It refers into the matched value, and is empty again if the match fails.
template <class T>
class Variable {
 public:
  explicit operator bool() const { return static_cast<bool>(found_); }
  const T& operator*() const { return *found_; }
  const T* operator->() const { return &*found_; }

  bool bind(const T& candidate, Rest rest) {
    if constexpr (std::same_as<T, Value>) {
      if (found_) return same(*found_, candidate) && rest();
    } else {
      if (found_) return *found_ == candidate && rest();
    }
    if constexpr (std::is_scalar_v<T>) {
      found_ = candidate;
    } else {
      found_ = &candidate;
    }
    if (rest()) return true;
    found_ = {};
    return false;
  }

 private:
  std::conditional_t<std::is_scalar_v<T>, std::optional<T>, const T*> found_{};
};

/// Matches any value.
using Capture = Variable<Value>;
/// Matches a constant with one element. A plain number in a pattern matches only a constant that equals it.
using Number = Variable<double>;
using Axes = Variable<Dims>;

template <class Fits>
Pattern<Fits> pattern_of(const Pattern<Fits>& pattern) {
  return pattern;
}

inline auto pattern_of(Capture& capture) {
  return Pattern([&capture](const Value& y, Rest rest) { return capture.bind(y, rest); });
}

inline auto pattern_of(Number& number) {
  return Pattern([&number](const Value& y, Rest rest) {
    const std::optional<double> found = reference::scalar_value(y);
    return found && number.bind(*found, rest);
  });
}

template <class T>
  requires std::is_arithmetic_v<T>
auto pattern_of(T given) {
  return Pattern([number = static_cast<double>(given)](const Value& y, Rest rest) {
    return reference::scalar_value(y) == number && rest();
  });
}

template <class T>
concept Term = requires(T& term) { pattern_of(term); };

template <class T>
concept NumberTerm = std::is_arithmetic_v<std::remove_cvref_t<T>> || std::same_as<std::remove_cvref_t<T>, Number>;

/// Whether `y` fits in some way that `condition` accepts.
bool matches(const Value& y, Term auto&& term, Rest condition) { return pattern_of(term).fits(y, condition); }

bool matches(const Value& y, Term auto&& term) {
  return matches(y, term, [] { return true; });
}

// Combining patterns

template <Term... Terms>
auto either(Terms&&... terms) {
  return Pattern(
      [... options = pattern_of(terms)](const Value& y, Rest rest) { return (options.fits(y, rest) || ...); });
}

/// Matches what `term` does, and captures it whole.
auto named(Capture& name, Term auto&& term) {
  return Pattern([&name, inner = pattern_of(term)](const Value& y, Rest rest) {
    return inner.fits(y, [&] { return name.bind(y, rest); });
  });
}

/// Matches what `term` does, if it depends on no input.
auto constant(Term auto&& term) {
  return Pattern(
      [inner = pattern_of(term)](const Value& y, Rest rest) { return y.is_constant() && inner.fits(y, rest); });
}

// Operators

inline bool operands_fit(Operands /*operands*/, Rest rest) { return rest(); }

bool operands_fit(Operands operands, Rest rest, const auto& first, const auto&... others) {
  return first.fits(operands[0], [&] { return operands_fit(operands.subspan(1), rest, others...); });
}

/// Any operator of type `Operator`, whose leading operands match `terms`.
template <class Operator, Term... Terms>
auto op(Terms&&... terms) {
  return Pattern([... operands = pattern_of(terms)](const Value& y, Rest rest) {
    return y.as<Operator>() && operands_fit(y.operands(), rest, operands...);
  });
}

auto unary_op(UnaryKind kind, Term auto&& x) {
  return Pattern([kind, inner = pattern_of(x)](const Value& y, Rest rest) {
    return is(y, kind) && inner.fits(y.operand(0), rest);
  });
}

/// A constant that broadcasts its partner to a higher rank is no mere number, so a rule may drop one that matched.
inline bool is_number_beside(const Value& value, const Value& partner) {
  return value.is_constant() && value.elements() == 1 && value.rank() <= partner.rank();
}

template <Term A, Term B>
auto binary_op(BinaryKind kind, A&& a, B&& b) {
  return Pattern([kind, left = pattern_of(a), right = pattern_of(b)](const Value& y, Rest rest) {
    const auto fit = [&](const Value& first, const Value& second) {
      if (NumberTerm<A> && !is_number_beside(first, second)) return false;
      if (NumberTerm<B> && !is_number_beside(second, first)) return false;
      return left.fits(first, [&] { return right.fits(second, rest); });
    };
    return is(y, kind) && (fit(y.operand(0), y.operand(1)) || (commutes(kind) && fit(y.operand(1), y.operand(0))));
  });
}

auto operator+(Term auto&& a, Term auto&& b) { return binary_op(BinaryKind::add, a, b); }
auto operator-(Term auto&& a, Term auto&& b) { return binary_op(BinaryKind::sub, a, b); }
auto operator*(Term auto&& a, Term auto&& b) { return binary_op(BinaryKind::mul, a, b); }
auto operator/(Term auto&& a, Term auto&& b) { return binary_op(BinaryKind::div, a, b); }
auto pow(Term auto&& a, Term auto&& b) { return binary_op(BinaryKind::pow, a, b); }
auto minimum(Term auto&& a, Term auto&& b) { return binary_op(BinaryKind::min, a, b); }
auto maximum(Term auto&& a, Term auto&& b) { return binary_op(BinaryKind::max, a, b); }

auto clamp(Term auto&& x, Term auto&& low, Term auto&& high) {
  return either(minimum(maximum(x, low), high), maximum(minimum(x, high), low));
}

auto sqrt(Term auto&& x) { return unary_op(UnaryKind::sqrt, x); }
auto erf(Term auto&& x) { return unary_op(UnaryKind::erf, x); }
auto tanh(Term auto&& x) { return unary_op(UnaryKind::tanh, x); }
auto sigmoid(Term auto&& x) { return unary_op(UnaryKind::sigmoid, x); }
auto invert(Term auto&& x) { return unary_op(UnaryKind::invert, x); }

auto mean(Term auto&& x, Axes& axes) {
  return Pattern([inner = pattern_of(x), &axes](const Value& y, Rest rest) {
    const auto* reduce = y.as<Reduce>();
    return reduce != nullptr && reduce->kind == ReduceKind::mean &&
           axes.bind(reduce->axes, [&] { return inner.fits(y.operand(0), rest); });
  });
}

}  // namespace tercel::patterns
