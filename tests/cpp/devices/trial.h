#pragma once

#include <gmock/gmock.h>

#include <random>
#include <string>
#include <vector>

#include "devices/cpu/kernels/kernels.h"
#include "graph/build.h"

namespace tercel {

/// Whether each element is within `tolerance` of the largest magnitude that is wanted, or of 1.
testing::AssertionResult is_close(const Tensor& got, const Tensor& wanted, double tolerance);

/// Makes seeded random graphs, and checks the CPU device on them against the reference kernels.
class Trial {
 public:
  explicit Trial(unsigned seed) : random_(seed) {}

  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  /// A number of channels, often next to a multiple of some vector's width.
  int64_t channels() { return one_in(3) ? between(1, 70) : one_of({4, 8, 16, 24, 32, 48, 64}) + between(-1, 1); }
  Dims permutation(int rank);

  /// Elements between -`size` and `size`.
  Value input(const Shape& shape, float size = 1) { return input(noise(shape, size)); }
  Value input(Tensor elements);
  Value weights(const Shape& shape, float size = 1) { return weight(noise(shape, size)); }
  /// With weights that keep the result about as large as `x`.
  Value conv(const Value& x, int64_t outputs, const Window& rows, const Window& columns, int64_t groups = 1);

  /// Optimises and runs the graph on one thread and on two, and expects each element within `tolerance` of its output's
  /// largest magnitude, or of 1. Returns the steps' kernels, one on each line, with a star before reference kernels.
  std::string check(const cpu::Kernels& kernels, const std::vector<Value>& outputs, double tolerance = 2e-5);

  /// The next checks run on one thread and on this many.
  void use_threads(int count) { threads_ = count; }

  const std::vector<Tensor>& inputs() const { return inputs_; }

  /// The outputs of the last check.
  const std::vector<Tensor>& results() const { return results_; }

 private:
  Tensor noise(const Shape& shape, float size);

  std::mt19937 random_;
  int threads_ = 2;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> results_;
};

/// Runs for each SIMD target that this processor has.
class EveryTarget : public testing::TestWithParam<size_t> {
 public:
  static auto all() { return testing::Range<size_t>(0, cpu::supported_kernels().size()); }
  static std::string name(const testing::TestParamInfo<size_t>& test) {
    return std::string(cpu::supported_kernels()[test.param].target);
  }

 protected:
  const cpu::Kernels& kernels() const { return cpu::supported_kernels()[GetParam()]; }

  /// As if the cache were so small that small tensors are cut into blocks and strips too.
  cpu::Kernels cramped() const {
    cpu::Kernels copy = kernels();
    copy.cache_floats = 2048;
    return copy;
  }

  /// As if paired products cost next to nothing, so that they run on every processor, and on small tensors too.
  static cpu::Kernels pairing(cpu::Kernels kernels) {
    kernels.paired.cost = 0.01;
    return kernels;
  }

  /// Expects no step to run on a reference kernel, and returns the steps.
  static std::string check_tuned(Trial& trial, const cpu::Kernels& kernels, const Value& y, double tolerance = 2e-5) {
    const std::string steps = trial.check(kernels, {y}, tolerance);
    EXPECT_THAT(steps, testing::Not(testing::HasSubstr("*")));
    return steps;
  }

  /// Calls `body(trial, kernels)` with seeds 0 to `count` - 1, until one fails. Every second time the kernels are
  /// cramped, and every third time pairing.
  template <class Body>
  void for_each_seed(unsigned count, const Body& body) const {
    for (unsigned seed = 0; seed < count && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Trial trial(seed);
      const cpu::Kernels sized = seed % 2 == 0 ? kernels() : cramped();
      body(trial, seed % 3 == 2 ? pairing(sized) : sized);
    }
  }
};

}  // namespace tercel
