// Every core operator runs on the GPU, unless docs/cuda.md says why not.

#include <fstream>
#include <map>
#include <regex>

#include "devices/cuda/plan/plan.h"
#include "devices/samples.h"
#include "frames/frame_fit.h"
#include "frames/frame_job.h"
#include "runtime/devices.h"

namespace tercel {
namespace {

template <class... Operators>
std::vector<std::string> names_in(const std::variant<Operators...>& /*op*/) {
  return {std::string(Operators::name)...};
}

std::map<std::string, Value> one_of_each_operator() {
  Trial trial(0);
  const Value x = trial.input({1, 4, 4, 2});
  const Value matrix = trial.input({4, 4});
  const auto indices = [&](const Shape& shape) { return trial.input(Tensor(DType::i64, shape)); };
  const Value jobs =
      trial.input(block_of({job_for({.width = 2, .height = 2}, Frame::allocate(PixelFormat::rgb, 2, 2))}));
  Custom custom;
  custom.type = x.type();
  custom.runs_on_gpu = true;
  const Window window{3};

  std::map<std::string, Value> examples;
  for (const Value& y : {x,
                         trial.weights({2}),
                         exp(x),
                         x + x,
                         less(x, x),
                         select(less(x, x), x, exp(x)),
                         cast(x, DType::i32),
                         Value(Bitcast{DType::i32}, {x}),
                         reshape(x, {32}),
                         swap_axes(x, 1, 2),
                         slice(x, 1, 1, 2),
                         broadcast(x, {2, 4, 4, 2}),
                         concat({x, x}, 1),
                         pad(x, {0, 1, 1, 0}, {0, 1, 1, 0}, scalar_like(0, x)),
                         gather(x, indices({3}), 1),
                         gather_elements(x, indices(x.shape()), 1),
                         Value(Scatter{ScatterKind::add, 1}, {x, indices(x.shape()), x}),
                         Value(Quantize(), {x, scalar_like(0.1, x), scalar_like(3, x)}),
                         Value(Dequantize(), {cast(x, DType::u8), scalar_like(0.1, x), scalar_like(3, x)}),
                         Value(Lookup(), {cast(x, DType::u8), cast(iota(256), DType::i8)}),
                         Value(Blend(), {matrix, indices({4, 4}), matrix}),
                         reduce(ReduceKind::sum, x, {1}),
                         Value(Accumulate{ReduceKind::sum, 1}, {x}),
                         Value(TopK{1, 2, true}, {x}),
                         softmax(x, 1),
                         normalize(x, {1}, 1e-5),
                         Value(Resample{{1}}, {x, full({3, 2}, 0, DType::i32), trial.weights({3, 2})}),
                         matmul(matrix, matrix),
                         Value(Attention(), {matrix, matrix, matrix}),
                         Value(Recur(), {trial.input({3, 1, 4}), matrix, trial.weights({1, 4}), trial.weights({0})}),
                         trial.conv(x, 4, window, window),
                         Value(ConvTranspose{window, window}, {x, trial.weights({2, 4, 3, 3}), trial.weights({4})}),
                         Value(Pool{ReduceKind::max, window, window}, {x}),
                         Value(ReadFrames{2, 2, 3}, {jobs}),
                         Value(custom, {x})}) {
    examples.emplace(std::visit([](const auto& op) { return op.name; }, y.op()), y);
  }
  return examples;
}

/// The second column of the page's row for an operator.
std::string documented_path(const std::string& name) {
  const std::regex row(R"(\| (?:\w+, )*)" + name + R"((?:, \w+)* \| (.+) \|)");
  std::ifstream page(TERCEL_ROOT "/docs/cuda.md");
  for (std::string line; std::getline(page, line);) {
    if (std::smatch match; std::regex_match(line, match, row)) return match[1];
  }
  return "";
}

TEST(CudaCoverage, EveryCoreOperatorHasAGpuPathOrAStatedReason) {
  const std::unique_ptr<Device> device = open_device({.device = "cuda"});
  const std::map<std::string, Value> examples = one_of_each_operator();
  for (const std::string& name : names_in(Op())) {
    SCOPED_TRACE(name);
    ASSERT_TRUE(examples.contains(name)) << "A new core operator needs an example here, and a row in docs/cuda.md.";
    WeightStore store;
    const std::unique_ptr<const Plan> plan = device->compile(Graph({&examples.at(name), 1}), store);
    const bool needs_cpu = std::ranges::any_of(static_cast<const cuda::GpuPlan&>(*plan).steps,
                                               [](const cuda::PlanStep& step) { return step.description.on_host; });
    const std::string path = documented_path(name);
    EXPECT_NE(path, "");
    EXPECT_EQ(path.starts_with("CPU: "), needs_cpu) << path;
  }
}

}  // namespace
}  // namespace tercel
