// An image's results owe nothing to the other images of its batch, or to earlier runs.

#include <cmath>

#include "base/elements.h"
#include "devices/cpu/cpu_device.h"
#include "devices/samples.h"
#include "passes/optimize.h"

namespace tercel {
namespace {

class Isolation : public EveryTarget {};
INSTANTIATE_TEST_SUITE_P(Cpu, Isolation, EveryTarget::all(), EveryTarget::name);

/// One of the layers of vision networks, on channels-last images.
Value any_isolated_layer(Trial& trial, const Value& x) {
  const int64_t channels = x.dim(3);
  const int64_t size = trial.one_of({2, 3, 5});
  const Window window{size, trial.one_of({1, 2}), 1, size / 2, size / 2};
  const Window same{3, 1, 1, 1, 1};
  const Value rows = reshape(x, {x.dim(0), x.dim(1) * x.dim(2), channels});
  switch (trial.between(0, 10)) {
    case 0: return relu(trial.conv(x, trial.channels(), {}, {}));
    case 1: return trial.conv(x, trial.channels(), window, window);
    case 2: return x + trial.conv(x, channels, same, same);
    case 3: return trial.conv(x, channels, window, window, channels);
    case 4: return trial.conv(x, 2 * trial.channels(), same, same, 2 - channels % 2);
    case 5: return Value(Pool{trial.one_of({ReduceKind::sum, ReduceKind::max}), window, window}, {x});
    case 6: return x * sigmoid(trial.conv(reduce(ReduceKind::mean, x, {1, 2}), channels, {}, {}));
    case 7: return trial.one_in(2) ? softmax(x, trial.between(1, 3)) : normalize(x, {trial.between(1, 3)}, 0.5);
    case 8: return reshape(matmul(rows, trial.weights({channels, channels}, 0.2F)), x.shape());
    case 9: return reshape(matmul(softmax(matmul(rows, swap_axes(rows, 1, 2)), 2), rows), x.shape());
    default: return concat({x, tanh(x)}, 3);
  }
}

std::span<float> image_of(const Tensor& batch, int64_t image) {
  const int64_t size = batch.shape().elements() / batch.shape()[0];
  return batch.values<float>().subspan(image * size, size);
}

TEST_P(Isolation, NanAndInfinityStayInTheirImageAndTheirRun) {
  std::string kernels_used;
  for_each_seed(300, [&](Trial& trial, const cpu::Kernels& kernels) {
    const int64_t side = trial.one_of({1, 4, 14});
    const Shape shape{trial.between(2, 5), trial.between(1, side), trial.between(1, side), trial.channels()};
    Value y = trial.one_in(3) ? to_channels_last(trial.input(permuted(shape, {0, 3, 1, 2}))) : trial.input(shape);
    for (int64_t count = trial.between(1, 4); count > 0; --count) y = any_isolated_layer(trial, y);

    WeightStore store;
    const std::unique_ptr<Device> device = cpu::open_device(static_cast<int>(trial.between(1, 2)), kernels);
    const std::unique_ptr<const Plan> plan = device->compile(optimize(Graph({&y, 1})), store);
    store.settle();
    const std::unique_ptr<ExecutionContext> context = device->make_context();
    std::vector<StepProfile> steps;
    const auto run = [&](const Tensor& x) {
      const Tensor result(DType::f32, y.shape());
      context->run(*plan, {&x, 1}, {&result, 1}, &steps);
      return result;
    };
    const Tensor& clean = trial.inputs()[0];
    const Tensor wanted = run(clean);
    for (const StepProfile& step : steps) kernels_used += step.kernel + "\n";

    for (const float poison : {NAN, INFINITY, -3e38F}) {
      const int64_t image = trial.between(0, shape[0] - 1);
      const Tensor spoilt = clean.clone();
      std::ranges::fill(image_of(spoilt, image), poison);
      const Tensor got = run(spoilt);
      std::ranges::copy(image_of(wanted, image), image_of(got, image).begin());
      EXPECT_TRUE(identical(got, wanted)) << poison << " left image " << image << "\n" << to_string(Graph({&y, 1}));
      EXPECT_TRUE(identical(run(clean), wanted)) << poison << " outlasted its run\n" << to_string(Graph({&y, 1}));
    }
  });
  for (const char* method : {"winograd", "paired", "depthwise", " > "})
    EXPECT_TRUE(kernels_used.find(method) != std::string::npos) << "no graph used '" << method << "'";
}

}  // namespace
}  // namespace tercel
