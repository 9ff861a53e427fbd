#pragma once

// Kernels that work along the middle axis of a dense [outer, length, inner] tensor.

#include "devices/cuda/kernels/epilogue.h"

namespace tercel::cuda {

TERCEL_KERNEL_CODE float identity_of(ReduceKind kind) {
  if (kind == ReduceKind::min) return INFINITY;
  return kind == ReduceKind::max ? -INFINITY : kind == ReduceKind::product ? 1 : 0;
}

TERCEL_KERNEL_CODE float combined(ReduceKind kind, float a, float b) {
  if (kind == ReduceKind::min) return min_or_nan(a, b);
  return kind == ReduceKind::max ? max_or_nan(a, b) : kind == ReduceKind::product ? a * b : a + b;
}

/// How a block's threads share out lines: each line has a team of `lanes` threads. Whichever of the two counts along
/// adjacent elements also counts along adjacent threads.
struct Teams {
  struct Member {
    int line;
    int lane;
    int leader;  ///< The thread with lane 0.
  };

  TERCEL_KERNEL_CODE int lanes() const { return 1 << lane_bits; }
  TERCEL_KERNEL_CODE int per_block() const { return kBlockThreads >> lane_bits; }
  TERCEL_KERNEL_CODE int lane_pitch() const { return inner.value() == 1 ? 1 : per_block(); }

  TERCEL_KERNEL_CODE Member member(int block, int thread) const {
    const bool is_row = inner.value() == 1;
    const int team = is_row ? thread >> lane_bits : thread & (per_block() - 1);
    const int lane = is_row ? thread & (lanes() - 1) : (thread << lane_bits) / kBlockThreads;
    return {block * per_block() + team, lane, thread - lane * lane_pitch()};
  }

  /// Combines `term(member)(i)` over the lanes' shares of `count(member)` places, into each leader's entry of `totals`.
  template <class Block, class Count, class Term>
  TERCEL_KERNEL_CODE void fold(const Block& block, ReduceKind kind, float* totals, const Count& count,
                               const Term& term) const {
    block.each([&](int thread) {
      const Member self = member(block.index, thread);
      float total = identity_of(kind);
      if (self.line < lines) {
        const auto at = term(self);
        const int end = count(self);
        for (int i = self.lane; i < end; i += lanes()) total = combined(kind, total, at(i));
      }
      totals[thread] = total;
    });
    // Up to eight into one at a time, since a barrier costs more than a few additions.
    for (int left = lanes(); left > 1; left = (left + 7) / 8) {
      block.each([&](int thread) {
        const int next = (left + 7) / 8;
        if (member(block.index, thread).lane >= next) return;
        float total = totals[thread];
        for (int i = next; i < left; i += next) total = combined(kind, total, totals[thread + i * lane_pitch()]);
        totals[thread] = total;
      });
    }
  }

  /// The index of a line's first element.
  TERCEL_KERNEL_CODE int start_of(int line) const {
    const int within = inner.take(line);
    return line * length * inner.value() + within;
  }

  int lines = 0;
  int length = 0;
  Divisor inner;
  int lane_bits = 0;
};

/// Reduces [outer, length, inner] to [outer, parts, inner]. More than one part gives few long lines enough threads,
/// and leaves the rest to a second launch.
struct ReduceKernel {
  struct Shared {
    float totals[kBlockThreads];
  };

  template <class Block>
  TERCEL_KERNEL_CODE void operator()(const Block& block, Shared& shared) const {
    const int inner = teams.inner.value();
    const auto count = [&](const Teams::Member& self) {
      int line = self.line;
      teams.inner.take(line);
      return lesser(part_length, teams.length - parts.take(line) * part_length);
    };
    teams.fold(block, kind, shared.totals, count, [&](const Teams::Member& self) {
      int line = self.line;
      const int within = teams.inner.take(line);
      const int part = parts.take(line);
      const int start = (line * teams.length + part * part_length) * inner + within;
      return [this, start, inner](int i) { return load(x, start + i * inner); };
    });
    block.each([&](int thread) {
      const Teams::Member self = teams.member(block.index, thread);
      if (self.lane == 0 && self.line < teams.lines)
        epilogue.finish(self.line, 1, repeated(shared.totals[thread] / divisor));
    });
  }

  void addresses(const auto& visit) { visit(x), epilogue.addresses(visit); }

  int blocks = 0;
  ReduceKind kind{};
  float divisor = 1;
  Address x;
  Teams teams;
  Divisor parts;
  int part_length = 0;
  Epilogue epilogue;
};

/// Softmax, or the standardisation of `Normalize`. Both pass over a line three times: for its centre, for its spread,
/// and to write. The first pass leaves it in the cache.
struct RescaleKernel {
  struct Shared {
    float centres[kBlockThreads];
    float spreads[kBlockThreads];
  };

  template <class Block>
  TERCEL_KERNEL_CODE void operator()(const Block& block, Shared& shared) const {
    const int inner = teams.inner.value();
    const auto length = static_cast<float>(teams.length);
    const auto count = [&](const Teams::Member& /*self*/) { return teams.length; };
    const auto centre_of = [&](const Teams::Member& self) {
      return is_softmax ? shared.centres[self.leader] : shared.centres[self.leader] / length;
    };
    teams.fold(block, is_softmax ? ReduceKind::max : ReduceKind::sum, shared.centres, count,
               [&](const Teams::Member& self) {
                 return [this, start = teams.start_of(self.line), inner](int i) { return load(x, start + i * inner); };
               });
    teams.fold(block, ReduceKind::sum, shared.spreads, count, [&](const Teams::Member& self) {
      return [this, start = teams.start_of(self.line), inner, centre = centre_of(self)](int i) {
        const float deviation = load(x, start + i * inner) - centre;
        return is_softmax ? expf(deviation) : deviation * deviation;
      };
    });
    block.each([&](int thread) {
      const Teams::Member self = teams.member(block.index, thread);
      if (self.line >= teams.lines) return;
      const int start = teams.start_of(self.line);
      const float centre = centre_of(self);
      const float spread = shared.spreads[self.leader];
      const float scale = 1 / (is_softmax ? spread : sqrtf(spread / length + epsilon));
      TERCEL_DO_NOT_UNROLL
      for (int i = self.lane * width; i < teams.length; i += teams.lanes() * width) {
        const int taken = lesser(width, teams.length - i);
        const Quad given = load(x, start + i * inner, 1, taken);
        epilogue.finish(start + i * inner, taken, quad_of([&](int lane) {
                          return (is_softmax ? expf(given.of[lane] - centre) : given.of[lane] - centre) * scale;
                        }));
      }
    });
  }

  void addresses(const auto& visit) { visit(x), epilogue.addresses(visit); }

  int blocks = 0;
  bool is_softmax = false;
  float epsilon = 0;
  int width = 1;  ///< How many elements a thread writes at a time.
  Address x;
  Teams teams;
  Epilogue epilogue;
};

/// A thread for each line.
struct AccumulateKernel {
  TERCEL_KERNEL_CODE void operator()(int thread) const {
    const int start = teams.start_of(thread);
    // In f32, a long line's early rounding errors would be in all of its later elements.
    double total = identity_of(kind);
    for (int i = 0; i < teams.length; ++i) {
      const int index = start + i * teams.inner.value();
      total = kind == ReduceKind::sum ? total + load(x, index) : total * load(x, index);
      store(result, index, static_cast<float>(total));
    }
  }

  void addresses(const auto& visit) { visit(x), visit(result); }

  int threads = 0;
  ReduceKind kind{};
  Address x;
  Address result;
  Teams teams;
};

/// TopK without sorting: a thread for each element counts those that come before it, which gives its place in the
/// result. Most threads stop early, as soon as they have counted `count`.
struct RankKernel {
  static constexpr int kMaxLength = 1 << 16;

  TERCEL_KERNEL_CODE void operator()(int thread) const {
    const float own = load(x, thread);
    const int within = inner.take(thread);
    const int position = length.take(thread);
    const int start = thread * length.value() * inner.value() + within;
    int rank = 0;
    // Asking for the count only now and then lets several loads be under way.
    constexpr int kBatch = 8;
    for (int first = 0; first < length.value() && rank < count; first += kBatch) {
      TERCEL_UNROLL
      for (int step = 0; step < kBatch; ++step) {
        const int i = first + step;
        const float other = i < length.value() ? load(x, start + i * inner.value()) : own;
        rank += (i < position ? !precedes(own, other) : precedes(other, own)) ? 1 : 0;
      }
    }
    if (rank < count) result.as<std::int64_t>()[(thread * count + rank) * inner.value() + within] = position;
  }

  /// NaN is above everything.
  TERCEL_KERNEL_CODE bool precedes(float a, float b) const {
    const float high = largest ? a : b;
    const float low = largest ? b : a;
    return high > low || (std::isnan(high) && !std::isnan(low));
  }

  void addresses(const auto& visit) { visit(x), visit(result); }

  int threads = 0;
  int count = 1;
  bool largest = true;
  Divisor length;
  Divisor inner;
  Address x;
  Address result;
};

}  // namespace tercel::cuda
