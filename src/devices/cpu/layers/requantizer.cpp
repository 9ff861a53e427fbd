#include "devices/cpu/layers/requantizer.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "passes/rewrite.h"
#include "reference/reference.h"

namespace tercel::cpu {
namespace {

/// One number for all channels, or one for each.
class ChannelNumbers {
 public:
  ChannelNumbers(double number) : numbers_{number} {}  // NOLINT(google-explicit-constructor)
  explicit ChannelNumbers(std::span<const float> numbers) : numbers_(numbers.begin(), numbers.end()) {}

  int64_t size() const { return std::ssize(numbers_); }
  double operator[](int64_t channel) const { return numbers_[size() == 1 ? 0 : channel]; }
  bool all(bool (*test)(double)) const { return std::ranges::all_of(numbers_, test); }

  template <class Function>
  friend ChannelNumbers combined(ChannelNumbers a, const ChannelNumbers& b, const Function& function) {
    a.numbers_.resize(std::max(a.size(), b.size()), a[0]);
    for (int64_t channel = 0; channel < a.size(); ++channel) a.numbers_[channel] = function(a[channel], b[channel]);
    return a;
  }
  friend ChannelNumbers operator+(const ChannelNumbers& a, const ChannelNumbers& b) {
    return combined(a, b, std::plus());
  }
  friend ChannelNumbers operator-(const ChannelNumbers& a, const ChannelNumbers& b) {
    return combined(a, b, std::minus());
  }
  friend ChannelNumbers operator*(const ChannelNumbers& a, const ChannelNumbers& b) {
    return combined(a, b, std::multiplies());
  }
  friend ChannelNumbers operator/(const ChannelNumbers& a, const ChannelNumbers& b) {
    return combined(a, b, std::divides());
  }

 private:
  std::vector<double> numbers_;
};

}  // namespace

/// Works back from the `Quantize`, in its steps.
class Requantizer::Matcher {
 public:
  Matcher(const Graph& graph, int64_t channels, FunctionRef<bool(Graph::Id)> is_private)
      : graph_(graph), channels_(channels), is_private_(is_private) {}

  std::optional<Requantizer> match(Graph::Id quantize) && {
    const std::optional step = constant(quantize, 1);
    const std::optional zero = constant(quantize, 2);
    if (!step || !zero || !step->all([](double size) { return size > 0; })) return std::nullopt;

    // Adding an even number before the rounding is as good as after it, even for a tie.
    const bool shifts_first = graph_[quantize].as<Quantize>()->shifts_first;
    const ChannelNumbers rest =
        shifts_first ? 0 : combined(*zero, 2, [](double a, double b) { return std::fmod(a, b); });
    Term a{graph_.operands(quantize)[0], 1 / *step, *zero - rest};
    ChannelNumbers low = 0 - rest;
    ChannelNumbers high = 255 - rest;
    for (const BinaryKind kind : {BinaryKind::min, BinaryKind::max}) {
      const std::optional bound = is_step(a.id, kind) ? constant(a.id, 1) : std::nullopt;
      if (!bound) continue;
      (kind == BinaryKind::min ? high : low) =
          combined(combined(*bound * a.scale + a.offset, low, larger), high, smaller);
      a.id = take(a.id);
    }
    a = peeled(a);
    take_second(a);
    take_activation(a);

    Requantizer& out = result_;
    out.sources_.insert(out.sources_.begin(), a.id);
    out.job_.first = graph_[a.id].dtype();
    const ChannelNumbers* const rows[] = {&a.scale, &a.offset, &other_, &inner_, &low, &high, &rest};
    if (!tabulate(rows)) return std::nullopt;
    out.has_rest_ = !rest.all([](double number) { return number == 0; });
    const bool has_floats = out.job_.first == DType::f32 || out.job_.extra == Requantizing::Extra::times_floats;
    const double largest = out.job_.first == DType::i32 ? 0x1p31 : 255;
    const auto size = [](const ChannelNumbers& x) { return combined(x, 0 - x, larger); };
    const ChannelNumbers reach = size(a.offset) + (Requantizing::is_activation(out.job_.extra)
                                                       ? size(a.scale) * (size(other_) * largest + size(inner_))
                                                       : size(a.scale) * largest + size(other_) * 255);
    out.clamps_ = has_floats || !reach.all([](double number) { return number < 0x1p30; }) ||
                  !(low + rest).all([](double code) { return code < 0.5; }) ||
                  !(high + rest).all([](double code) { return code > 254.5; });
    return std::move(out);
  }

 private:
  /// value * scale + offset.
  struct Term {
    Graph::Id id;
    ChannelNumbers scale;
    ChannelNumbers offset;
  };

  static double larger(double a, double b) { return std::max(a, b); }
  static double smaller(double a, double b) { return std::min(a, b); }

  /// An operand, if it is finite and the same for all pixels.
  std::optional<ChannelNumbers> constant(Graph::Id step, int operand) const {
    const Value& value = graph_[graph_.operands(step)[operand]];
    const bool fits = value.elements() == 1 || (is_per_channel(value) && value.elements() == channels_);
    if (!value.is_constant() || !fits) return std::nullopt;
    ChannelNumbers numbers(reference::evaluate(value).values<float>());
    return numbers.all([](double number) { return std::isfinite(number); }) ? std::optional(numbers) : std::nullopt;
  }

  bool is_step(Graph::Id id, BinaryKind kind) const { return is_private_(id) && is(graph_[id], kind); }

  /// Returns the step's first operand.
  Graph::Id take(Graph::Id step) {
    result_.steps_.push_back(step);
    return graph_.operands(step)[0];
  }

  Term peeled(Term term) {
    while (is_private_(term.id) && graph_[term.id].dtype() == DType::f32) {
      const Value& step = graph_[term.id];
      if (step.as<Cast>()) return {take(term.id), term.scale, term.offset};
      const bool is_linear = is(step, BinaryKind::add) || is(step, BinaryKind::sub) || is(step, BinaryKind::mul);
      const std::optional number = is_linear || step.as<Dequantize>() ? constant(term.id, 1) : std::nullopt;
      const std::optional zero = step.as<Dequantize>() ? constant(term.id, 2) : ChannelNumbers(0);
      if (!number || !zero) break;
      if (is(step, BinaryKind::add)) term.offset = term.offset + *number * term.scale;
      if (is(step, BinaryKind::sub)) term.offset = term.offset - *number * term.scale;
      if (is(step, BinaryKind::mul) || step.as<Dequantize>()) term.scale = term.scale * *number;
      term.offset = term.offset - *zero * term.scale;
      term.id = take(term.id);
    }
    return term;
  }

  /// Takes in a sum or product of which one side is codes.
  void take_second(Term& a) {
    const bool adds = is_step(a.id, BinaryKind::add);
    if (!adds && !is_step(a.id, BinaryKind::mul)) return;
    const std::span sides = graph_.operands(a.id);
    for (const int side : {1, 0}) {
      const size_t taken = result_.steps_.size();
      const Term codes = peeled({sides[side], a.scale, 0});
      if (graph_[codes.id].dtype() != DType::u8) {
        result_.steps_.resize(taken);
        continue;
      }
      take(a.id);
      result_.job_.extra = adds ? Requantizing::Extra::plus_codes : Requantizing::Extra::times_floats;
      result_.sources_.push_back(adds ? codes.id : sides[1 - side]);
      a = adds ? peeled({sides[1 - side], a.scale, a.offset + codes.offset}) : Term{codes.id, codes.scale, a.offset};
      other_ = codes.scale;
      inner_ = codes.offset;
      return;
    }
  }

  /// Takes in an activation of scaled sums.
  void take_activation(Term& a) {
    using enum Requantizing::Extra;
    const Value& step = graph_[a.id];
    const Requantizing::Extra kind = is(step, UnaryKind::silu)         ? silu
                                     : is(step, UnaryKind::gelu)       ? gelu
                                     : is(step, UnaryKind::hard_swish) ? hard_swish
                                                                       : none;
    if (kind == none || result_.job_.extra != none || !is_private_(a.id)) return;
    const size_t taken = result_.steps_.size();
    const Term sums = peeled({take(a.id), 1, 0});
    if (graph_[sums.id].dtype() != DType::i32) return result_.steps_.resize(taken);
    result_.job_.extra = kind;
    a.id = sums.id;
    other_ = sums.scale;
    inner_ = sums.offset;
  }

  /// Fails if a number is too large for f32.
  bool tabulate(const ChannelNumbers* const (&rows)[kRows]) {
    const bool is_uniform = std::ranges::all_of(rows, [](const ChannelNumbers* row) { return row->size() == 1; });
    const int64_t period = std::lcm(is_uniform ? 1 : channels_, 4 * kWidestVector);
    result_.channels_ = is_uniform ? 0 : channels_;
    result_.job_.period = is_uniform || channels_ < 4 * kWidestVector ? period : 0;
    if (result_.job_.period > 3 * 4 * kWidestVector) result_.job_.period = 4 * kWidestVector / channels_ * channels_;
    result_.row_length_ = std::max(channels_, result_.job_.period) + kWidestVector;
    result_.table_.reserve(kRows * result_.row_length_);
    for (const ChannelNumbers* row : rows) {
      if (!row->all([](double number) { return std::abs(number) < 0x1p127; })) return false;
      const auto entry = [&](int64_t channel) {
        const double number = (*row)[channel];
        return row == rows[kRest] ? std::bit_cast<float>(static_cast<std::int32_t>(number))
                                  : static_cast<float>(number);
      };
      std::vector<float>& table = result_.table_;
      for (int64_t channel = 0; channel < result_.row_length_; ++channel)
        table.push_back(channel < row->size() ? entry(channel) : table[table.size() - row->size()]);
    }
    return true;
  }

  const Graph& graph_;
  int64_t channels_;
  FunctionRef<bool(Graph::Id)> is_private_;
  ChannelNumbers other_ = 0;
  ChannelNumbers inner_ = 0;
  Requantizer result_;
};

std::optional<Requantizer> Requantizer::of(const Graph& graph, Graph::Id quantize, int64_t channels,
                                           FunctionRef<bool(Graph::Id)> is_private) {
  return Matcher(graph, channels, is_private).match(quantize);
}

void Requantizer::apply(const Kernels& kernels, const Box& block, const Image& a, const Image& b,
                        const Image& result) const {
  const auto row = [&](Row index) {
    return &table_[index * row_length_ + (channels_ == 0 ? 0 : block.channels.begin)];
  };
  const bool repeats = channels_ == 0 || block.channels.size() == channels_;
  kernels.integers.requantize({job_.first, job_.extra, a, b, result, block.columns.size(), block.channels.size(),
                               row(kScale), row(kOffset), row(kOther), row(kInner), clamps_ ? row(kLow) : nullptr,
                               row(kHigh), has_rest_ ? row(kRest) : nullptr, repeats ? job_.period : 0});
}

}  // namespace tercel::cpu
