// Reductions, softmax and normalisation, each written once for both ways in which lines can lie in memory.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/kernels/lines.cpp"
#include <hwy/foreach_target.h>

#include "devices/cpu/kernels/math-inl.h"
#include "devices/cpu/kernels/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::cpu::HWY_NAMESPACE {
namespace {

/// A NaN wins.
template <bool kLargest>
struct Extreme {
  static constexpr float kIdentity = kLargest ? -Finish::kInfinity : Finish::kInfinity;
  static HWY_INLINE Vector of(Vector a, Vector b) { return kLargest ? max_or_nan(a, b) : min_or_nan(a, b); }
  static HWY_INLINE Vector of_lanes(Vector x) {
    if (!hn::AllFalse(Floats(), hn::IsNaN(x))) return splat(std::numeric_limits<float>::quiet_NaN());
    return kLargest ? hn::MaxOfLanes(Floats(), x) : hn::MinOfLanes(Floats(), x);
  }
};

/// Combines `term(0)` up to `term(count - 1)`: four at a time, to hide the latency, and in blocks, so that a long sum
/// does not swallow its terms.
template <class Combine, class Term>
HWY_INLINE Vector combined(int64_t count, const Term& term) {
  constexpr int64_t kBlock = 1024;
  const Vector identity = splat(Combine::kIdentity);
  Vector total = identity;
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(i + kBlock, count);
    Vector parts[4] = {identity, identity, identity, identity};
    for (; i + 4 <= end; i += 4) {
      TERCEL_UNROLL
      for (int j = 0; j < 4; ++j) parts[j] = Combine::of(parts[j], term(i + j));
    }
    for (; i < end; ++i) parts[0] = Combine::of(parts[0], term(i));
    total = Combine::of(total, Combine::of(Combine::of(parts[0], parts[1]), Combine::of(parts[2], parts[3])));
  }
  return total;
}

/// One line whose elements are adjacent. A total comes back in every lane.
struct Along {
  static constexpr int kLines = 1;

  HWY_INLINE Along(const Lines& job, int64_t line)
      : input(job.input + line * job.input_stride),
        result(job.result + line * job.result_stride),
        whole(job.length / kLanes),
        has_rest(job.length % kLanes != 0),
        rest(job.length % kLanes) {}

  /// Combines `function` of each element, and with `kKeep` also stores it as the result.
  template <class Combine, bool kKeep = false, class Function>
  HWY_INLINE Vector total(const Function& function) const {
    Vector lanes = combined<Combine>(whole, [&](int64_t i) HWY_ATTR {
      const Vector term = function(load(input + i * kLanes));
      if (kKeep) store(term, result + i * kLanes);
      return term;
    });
    if (has_rest) {
      const Vector term = function(rest.load(input + whole * kLanes));
      if (kKeep) rest.store(term, result + whole * kLanes);
      lanes = hn::IfThenElse(rest.mask(), Combine::of(lanes, term), lanes);
    }
    return Combine::of_lanes(lanes);
  }

  /// Sets the result to `function` of the input, or with `kInPlace` of itself.
  template <bool kInPlace, class Function>
  HWY_INLINE void write(const Function& function) const {
    const float* from = kInPlace ? result : input;
    for (int64_t i = 0; i < whole; ++i) store(function(load(from + i * kLanes)), result + i * kLanes);
    if (has_rest) rest.store(function(rest.load(from + whole * kLanes)), result + whole * kLanes);
  }

  HWY_INLINE void write_total(Vector total) const { *result = hn::GetLane(total); }

  const float* input;
  float* result;
  int64_t whole;
  bool has_rest;
  Part<> rest;
};

/// Adjacent lines, one in each lane.
struct Across {
  static constexpr int kLines = kLanes;

  HWY_INLINE Across(const Lines& lines, int64_t line)
      : job(lines), input(job.input + line), result(job.result + line), part(job.count - line) {}

  template <class Combine, bool kKeep = false, class Function>
  HWY_INLINE Vector total(const Function& function) const {
    return combined<Combine>(job.length, [&](int64_t i) HWY_ATTR {
      const Vector term = function(part.load(input + i * job.input_stride));
      if (kKeep) part.store(term, result + i * job.result_stride);
      return term;
    });
  }

  template <bool kInPlace, class Function>
  HWY_INLINE void write(const Function& function) const {
    for (int64_t i = 0; i < job.length; ++i) {
      float* to = result + i * job.result_stride;
      part.store(function(part.load(kInPlace ? to : input + i * job.input_stride)), to);
    }
  }

  HWY_INLINE void write_total(Vector total) const { part.store(total, result); }

  Lines job;
  const float* input;
  float* result;
  Part<> part;
};

template <class Body>
HWY_INLINE void for_each_line(const Lines& job, const Body& body) {
  if (job.along) {
    for (int64_t line = 0; line < job.count; line += Along::kLines) body(Along(job, line));
  } else {
    for (int64_t line = 0; line < job.count; line += Across::kLines) body(Across(job, line));
  }
}

struct Same {
  HWY_INLINE Vector operator()(Vector x) const { return x; }
};

template <class Combine>
void reduce_with(const Lines& job, float divisor) {
  for_each_line(
      job, [&](const auto& line) HWY_ATTR { line.write_total(line.template total<Combine>(Same()) / splat(divisor)); });
}

void reduce(const Lines& job, ReduceKind kind) {
  if (kind == ReduceKind::max) return reduce_with<Extreme<true>>(job, 1);
  if (kind == ReduceKind::min) return reduce_with<Extreme<false>>(job, 1);
  reduce_with<Sum>(job, kind == ReduceKind::mean ? static_cast<float>(job.length) : 1);
}

/// A NaN that `Peak` passes over reaches every result through the sum.
void softmax(const Lines& job) {
  for_each_line(job, [&](const auto& line) HWY_ATTR {
    const Vector peak = line.template total<Peak>(Same());
    const auto weight = [&](Vector x) HWY_ATTR { return math::exp2((x - peak) * splat(math::kLog2e)); };
    const Vector scale = splat(1) / line.template total<Sum, true>(weight);
    line.template write<true>([&](Vector x) HWY_ATTR { return x * scale; });
  });
}

void normalize(const Lines& job, float epsilon) {
  const Vector length = splat(static_cast<float>(job.length));
  for_each_line(job, [&](const auto& line) HWY_ATTR {
    const Vector mean = line.template total<Sum>(Same()) / length;
    const Vector squares = line.template total<Sum>([&](Vector x) HWY_ATTR { return (x - mean) * (x - mean); });
    const Vector scale = splat(1) / hn::Sqrt(squares / length + splat(epsilon));
    line.template write<false>([&](Vector x) HWY_ATTR { return (x - mean) * scale; });
  });
}

}  // namespace

void add_lines(Kernels& kernels) {
  kernels.reduce = reduce;
  kernels.softmax = softmax;
  kernels.normalize = normalize;
}

}  // namespace tercel::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
