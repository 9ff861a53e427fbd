#include "devices/trial.h"

#include <cmath>
#include <cstring>

#include "base/elements.h"
#include "devices/cpu/cpu_device.h"
#include "passes/optimize.h"
#include "reference/reference.h"

namespace tercel {
namespace {

/// A tensor that is off the vectors' alignment and lies between bytes that read as NaN, and must stay so.
struct Guarded {
  static constexpr size_t kMargin = 264;
  static constexpr auto kPoison = std::byte{0xFF};

  explicit Guarded(const TensorType& type)
      : bytes(type.byte_size() + 2 * kMargin, kPoison),
        tensor(type.dtype, type.shape, Buffer::borrow(bytes.data() + kMargin, type.byte_size())) {}

  bool is_intact() const {
    const auto is_poison = [](std::byte byte) { return byte == kPoison; };
    return std::all_of(bytes.begin(), bytes.begin() + kMargin, is_poison) &&
           std::all_of(bytes.end() - kMargin, bytes.end(), is_poison);
  }

  std::vector<std::byte> bytes;
  Tensor tensor;
};

}  // namespace

testing::AssertionResult is_close(const Tensor& got, const Tensor& wanted, double tolerance) {
  const std::vector<double> a = to_vector<double>(got);
  const std::vector<double> b = to_vector<double>(wanted);
  double largest = 1;
  for (const double number : b) largest = std::isfinite(number) ? std::max(largest, std::abs(number)) : largest;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || std::abs(a[i] - b[i]) <= tolerance * largest || (std::isnan(a[i]) && std::isnan(b[i])))
      continue;
    return testing::AssertionFailure() << "element " << i << " is " << a[i] << " and not " << b[i];
  }
  return testing::AssertionSuccess();
}

Dims Trial::permutation(int rank) {
  Dims order = all_axes(rank);
  for (int axis = 1; axis < rank; ++axis) std::swap(order[axis], order[static_cast<int>(between(0, axis))]);
  return order;
}

Tensor Trial::noise(const Shape& shape, float size) {
  Tensor tensor(DType::f32, shape);
  for (float& element : tensor.values<float>()) element = size * (static_cast<float>(random_() >> 8) * 0x1p-23F - 1);
  return tensor;
}

Value Trial::input(Tensor elements) {
  inputs_.push_back(std::move(elements));
  return tercel::input(static_cast<int>(inputs_.size()) - 1, type_of(inputs_.back()));
}

Value Trial::conv(const Value& x, int64_t outputs, const Window& rows, const Window& columns, int64_t groups) {
  const Shape shape{outputs, x.dim(3) / groups, rows.size, columns.size};
  const Value filter = weights(shape, std::sqrt(3.0F * outputs / shape.elements()));
  return {Conv{rows, columns, groups}, {x, filter, weights({outputs})}};
}

std::string Trial::check(const cpu::Kernels& kernels, const std::vector<Value>& outputs, double tolerance) {
  const std::vector<Tensor> wanted = reference::evaluate(outputs, inputs_);
  std::string steps;
  results_.clear();
  for (const int threads : {1, threads_}) {
    std::vector<Guarded> memory;
    const auto guarded = [&](std::span<const Tensor> models) {
      std::vector<Tensor> tensors;
      for (const Tensor& model : models) tensors.push_back(memory.emplace_back(type_of(model)).tensor);
      return tensors;
    };
    const std::vector<Tensor> given = guarded(inputs_);
    const std::vector<Tensor> got = guarded(wanted);

    WeightStore store;
    const std::unique_ptr<Device> device = cpu::open_device(threads, kernels);
    const std::unique_ptr<const Plan> plan = device->compile(optimize(Graph(outputs)), store);
    store.settle();
    const std::unique_ptr<ExecutionContext> context = device->make_context();
    // A first run on NaNs leaves them in the arena, where they show up anything that is read before it is written.
    // The jobs of frames, in u32, are structures, for which those bits are no value.
    for (size_t i = 0; i < given.size(); ++i) {
      if (given[i].dtype() == DType::u32) convert_elements(inputs_[i], given[i]);
    }
    std::vector<StepProfile> profile;
    context->run(*plan, given, got, &profile);
    for (size_t i = 0; i < given.size(); ++i) convert_elements(inputs_[i], given[i]);
    context->run(*plan, given, got, nullptr);

    std::string own_steps;
    for (const StepProfile& step : profile) own_steps += (step.reference ? "*" : "") + step.kernel + "\n";
    if (threads == 1) steps = own_steps;
    const auto report = [&] {
      return "\n" + to_string(Graph(outputs)) + "threads: " + std::to_string(threads) + "\n" + own_steps;
    };
    for (size_t i = 0; i < got.size(); ++i) {
      EXPECT_TRUE(is_close(got[i], wanted[i], tolerance)) << "output " << i << report();
      if (threads == 1) results_.push_back(got[i].clone());
      EXPECT_TRUE(is_close(got[i], results_[i], 0)) << "output " << i << " depends on the threads" << report();
    }
    for (size_t i = 0; i < given.size(); ++i)
      EXPECT_TRUE(identical(given[i], inputs_[i])) << "an input changed" << report();
    EXPECT_TRUE(std::ranges::all_of(memory, &Guarded::is_intact)) << "a margin changed" << report();
  }
  return steps;
}

}  // namespace tercel
