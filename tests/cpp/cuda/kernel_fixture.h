#pragma once

// Compares the CUDA device's kernels and library calls with the reference kernels, on whichever plugin
// TERCEL_CUDA_PLUGIN names. Without a GPU, that is the one that runs them on the host.

#include "devices/samples.h"
#include "passes/optimize.h"
#include "reference/reference.h"
#include "runtime/devices.h"

namespace tercel {

struct Outcome {
  std::vector<Tensor> got;
  std::vector<Tensor> wanted;
  std::string steps;  ///< One on each line, with a star before those that ran on the CPU. Transfers are left out.
};

class CudaKernel : public testing::Test {
 protected:
  Outcome run(const Trial& trial, const std::vector<Value>& outputs) {
    Outcome outcome{.wanted = reference::evaluate(outputs, trial.inputs())};
    for (const Tensor& wanted : outcome.wanted) outcome.got.emplace_back(wanted.dtype(), wanted.shape());
    std::vector<StepProfile> profile;
    run(outputs, trial.inputs(), outcome.got, &profile);
    for (const StepProfile& step : profile) {
      if (!step.kernel.starts_with("copy ")) outcome.steps += (step.on_host ? "*" : "") + step.kernel + "\n";
    }
    return outcome;
  }

  void run(const std::vector<Value>& outputs, std::span<const Tensor> inputs, std::span<const Tensor> results,
           std::vector<StepProfile>* profile) {
    WeightStore store;
    const std::unique_ptr<const Plan> plan = device_->compile(optimize(Graph(outputs)), store);
    store.settle();
    context_->run(*plan, inputs, results, profile);
  }

  std::string check(const Trial& trial, const std::vector<Value>& outputs, double tolerance = 2e-5) {
    const Outcome outcome = run(trial, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      // Wide integers do not all fit in the doubles that `is_close` compares.
      EXPECT_TRUE(is_float(outputs[i].dtype()) || identical(outcome.got[i], outcome.wanted[i])) << "output " << i;
      EXPECT_TRUE(is_close(outcome.got[i], outcome.wanted[i], std::max(tolerance, coarsest_)))
          << "output " << i << "\n"
          << to_string(Graph(outputs)) << outcome.steps;
    }
    return outcome.steps;
  }

  void check_on_gpu(const Trial& trial, const Value& y, double tolerance = 2e-5) {
    EXPECT_THAT(check(trial, {y}, tolerance), testing::Not(testing::HasSubstr("*")));
  }

  static void for_each_seed(unsigned count, FunctionRef<void(Trial&)> body) {
    for (unsigned seed = 0; seed < count && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Trial trial(seed);
      body(trial);
    }
  }

  /// Runs the seeds in f32, and a quarter of them again in f16, whose results are right to about three digits.
  void for_each_seed_and_precision(unsigned count, FunctionRef<void(Trial&)> body) {
    for_each_seed(count, body);
    use(Precision::f16, 1e-2);
    SCOPED_TRACE("f16");
    for_each_seed(count / 4, body);
  }

  void use(Precision precision, double coarsest) {
    context_.reset();
    ModelOptions options{.device = "cuda"};
    options.precision = precision;
    device_ = open_device(options);
    context_ = device_->make_context();
    coarsest_ = coarsest;
  }

  void SetUp() override { use(Precision::f32, 0); }

 private:
  std::unique_ptr<Device> device_;
  std::unique_ptr<ExecutionContext> context_;
  double coarsest_ = 0;
};

/// A 1x1 convolution that leaves the size of `x`'s elements as it is, and has what follows it computed in f16 if that
/// is asked for.
inline Value after_conv(Trial& trial, const Value& x) { return trial.conv(x, x.dim(3), {}, {}); }

}  // namespace tercel
