#include "lowering/compose/einsum.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "lowering/compose/arithmetic.h"
#include "lowering/compose/layout.h"

namespace tercel::compose {
namespace {

/// A character for each axis: its letter, or for those of the ellipsis, a code below all letters.
using Labels = std::string;

template <class T>
using PerLabel = std::array<T, 128>;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels those_of(Labels labels, const auto& predicate) {
  std::erase_if(labels, [&](char label) { return !predicate(label); });
  return labels;
}

/// The axes of an ellipsis are numbered from its end, which is how they broadcast.
Labels ellipsis(int rank) {
  Labels labels;
  for (int code = rank; code > 0; --code) labels.push_back(static_cast<char>(code));
  return labels;
}

Labels parse_labels(std::string_view text, int ellipsis_rank) {
  Labels labels(text);
  const size_t dots = labels.find("...");
  if (dots != Labels::npos) labels.erase(dots, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  require(std::ranges::all_of(labels, is_letter), "a term has more than letters and one ellipsis");
  return dots == Labels::npos ? labels : labels.insert(dots, ellipsis(ellipsis_rank));
}

struct Term {
  Value value;
  Labels labels;

  Dims axes_of(const Labels& some) const {
    Dims axes;
    for (const char label : some) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return axes;
  }
  Shape shape_of(const Labels& some) const { return permuted(value.shape(), axes_of(some)); }
  Value ordered(const Labels& order) const { return transpose(value, axes_of(order)); }
};

/// Without the axes of size 1, which leaves nothing to broadcast, and with the diagonal for each label that repeats.
Term simplified(const Value& x, const Labels& labels) {
  Term term{squeeze(x), {}};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.dim(axis) == 1) continue;
    const size_t earlier = term.labels.find(labels[axis]);
    if (earlier == Labels::npos) {
      term.labels.push_back(labels[axis]);
      continue;
    }
    const auto at = static_cast<int>(earlier);
    const int64_t length = x.dim(axis);
    const Value paired = move_axis(term.value, std::ssize(term.labels), at + 1);
    const Shape squares = joined(joined(subrange(paired.shape(), 0, at), {length * length}),
                                 subrange(paired.shape(), at + 2, paired.rank()));
    term.value = slice(reshape(paired, squares), at, 0, length, length + 1);
  }
  return term;
}

Term summed_except(const Term& term, const auto& is_kept) {
  const Dims axes = term.axes_of(those_of(term.labels, [&](char label) { return !is_kept(label); }));
  return {squeeze(sum(term.value, axes), axes), those_of(term.labels, is_kept)};
}

/// The product, summed over the labels that are not needed afterwards.
Term contracted(const Term& left, const Term& right, const auto& is_needed) {
  const Term a = summed_except(left, [&](char label) { return is_needed(label) || has(right.labels, label); });
  const Term b = summed_except(right, [&](char label) { return is_needed(label) || has(left.labels, label); });
  const Labels batch = those_of(a.labels, [&](char label) { return has(b.labels, label) && is_needed(label); });
  const Labels inner = those_of(a.labels, [&](char label) { return !is_needed(label); });
  const Labels rows = those_of(a.labels, [&](char label) { return !has(b.labels, label); });
  const Labels columns = those_of(b.labels, [&](char label) { return !has(a.labels, label); });
  const auto matrices = [&](const Term& term, const Labels& first, const Labels& second) {
    const Shape shape =
        joined(term.shape_of(batch), {term.shape_of(first).elements(), term.shape_of(second).elements()});
    return reshape(term.ordered(batch + first + second), shape);
  };
  const Value x = matrices(a, rows, inner);
  const Value y = matrices(b, inner, columns);
  return {reshape(inner.empty() ? x * y : matmul(x, y), joined(a.shape_of(batch + rows), b.shape_of(columns))),
          batch + rows + columns};
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  PerLabel<int64_t> sizes{};
};

/// The labels of `x` from the text of its term.
Labels input_labels(std::string_view text, const Value& x) {
  const auto letters = static_cast<int64_t>(parse_labels(text, 0).size());
  Labels labels = parse_labels(text, static_cast<int>(std::max<int64_t>(x.rank() - letters, 0)));
  require(std::ssize(labels) == x.rank(), "a term with {} letters does not suit {}", letters, x);
  return labels;
}

Equation parse(std::string text, std::span<const Value> operands) {
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  require(std::ranges::count(terms, ',') + 1 == std::ssize(operands), "the equation is not for {} operands",
          operands.size());
  Equation equation;
  equation.sizes.fill(1);
  PerLabel<int64_t> uses{};
  for (const Value& x : operands) {
    const size_t comma = terms.find(',');
    const Labels& labels = equation.inputs.emplace_back(input_labels(terms.substr(0, comma), x));
    terms.remove_prefix(comma + 1);
    for (int axis = 0; axis < x.rank(); ++axis) {
      int64_t& size = equation.sizes[labels[axis]];
      if (size == 1) size = x.dim(axis);
      require(x.dim(axis) == size || x.dim(axis) == 1, "axis {} of {} should have size {}", axis, x, size);
      ++uses[labels[axis]];
    }
  }
  int ellipsis_rank = 0;
  while (uses[ellipsis_rank + 1] > 0) ++ellipsis_rank;
  equation.output = parse_labels(arrow == std::string::npos ? "..." : text.substr(arrow + 2), ellipsis_rank);
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (uses[letter] == 1) equation.output.push_back(letter);
  }
  for (const char label : equation.output) {
    require(std::exchange(uses[label], 0) > 0, "the result's '{}' repeats, or is in no operand", label);
  }
  return equation;
}

}  // namespace

Value einsum(std::string_view equation, std::span<const Value> operands) {
  const Equation parsed = parse(std::string(equation), operands);
  std::vector<Term> terms;
  PerLabel<size_t> last_term{};
  for (size_t index = 0; index < operands.size(); ++index) {
    terms.push_back(simplified(operands[index], parsed.inputs[index]));
    for (const char label : terms.back().labels) last_term[label] = index;
  }
  const auto is_output = [&](char label) { return has(parsed.output, label); };
  Term result = terms[0];
  for (size_t index = 1; index < terms.size(); ++index) {
    result = contracted(result, terms[index], [&](char label) { return is_output(label) || last_term[label] > index; });
  }
  result = summed_except(result, is_output);
  Shape shape;
  for (const char label : parsed.output) shape.push_back(parsed.sizes[label]);
  return reshape(result.ordered(those_of(parsed.output, [&](char label) { return has(result.labels, label); })), shape);
}

}  // namespace tercel::compose
