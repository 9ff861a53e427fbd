#include "exercise.h"

#include <array>
#include <limits>
#include <random>

#include "base/elements.h"
#include "tercel/memory_limit.h"
#include "tercel/model.h"
#include "tercel/watch.h"

namespace tercel::fuzz {
namespace {

using Random = std::minstd_rand;

/// A sound model may loop for ever.
constexpr std::chrono::milliseconds kPatience{200};

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::array kHostile{-1.0,
                              -5.0,
                              9.0,
                              1000.0,
                              0x1p31,
                              -0x1p31,
                              0x1p62,
                              1e30,
                              kInfinity,
                              -kInfinity,
                              std::numeric_limits<double>::quiet_NaN()};

/// Most tensors hold what would do as indices or sizes. The others have some numbers that would not.
Tensor make_up(const Port& port, int64_t dynamic_size, Random& random) {
  Shape shape = port.shape.value_or(filled(static_cast<int>(random() % 5), kDynamic));
  std::ranges::replace(shape, kDynamic, dynamic_size);
  const Tensor tensor(port.dtype, shape);

  const bool is_hostile = random() % 3 == 0;
  std::array<double, 61> cycle{};
  for (double& value : cycle) {
    value = is_float(port.dtype) ? static_cast<double>(random() % 64) / 16 - 1 : static_cast<double>(random() % 3);
    if (is_hostile && random() % 3 == 0) value = kHostile[random() % kHostile.size()];
  }
  const Tensor pattern = converted(Tensor::borrow(cycle.data(), {std::ssize(cycle)}), port.dtype);
  for (size_t done = 0; done < tensor.byte_size(); done += pattern.byte_size()) {
    std::copy_n(pattern.data(), std::min(pattern.byte_size(), tensor.byte_size() - done), tensor.data() + done);
  }
  return tensor;
}

}  // namespace

void exercise(Network network, std::uint32_t seed) {
  Random random(seed);
  // The CPU device has its tensors side by side in an arena. The reference has each where the sanitizer can guard it.
  const char* device = random() % 4 == 0 ? "reference" : "cpu";
  const Model model(std::move(network), {.threads = 1, .device = device, .memory_limit = kMemoryLimit});

  constexpr std::array kSizes{1, 2, 3, 4, 8, 17, 0};
  const int64_t dynamic_size = kSizes[random() % kSizes.size()];
  const MemoryLimit limit(kMemoryLimit / 4);
  std::map<std::string, Tensor> inputs;
  for (const Port& port : model.inputs()) inputs[port.name] = make_up(port, dynamic_size, random);

  const Watch watch(kPatience, [] { fail(ErrorCode::cancelled, "the run takes too long"); });
  model.run(inputs);
}

}  // namespace tercel::fuzz
