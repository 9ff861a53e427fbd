// Custom operators through the C++ API. tests/python has attributes, IR, functions and shared libraries.

#include <unistd.h>

#include <atomic>
#include <latch>
#include <numeric>
#include <thread>

#include "base/elements.h"
#include "base/processor.h"
#include "errors.h"
#include "runtime/toy_network.h"
#include "tercel/tercel.h"

namespace tercel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Dims = std::vector<int64_t>;
using Body = std::function<void(KernelContext&)>;

OutputSpecs like_first_input(const NodeInfo& /*node*/, InputSpecs inputs) { return {inputs[0].value()}; }

void triple(KernelContext& context) {
  const Tensor& x = context.input(0);
  const std::span y = context.output(0, x.dtype(), x.shape()).values<float>();
  std::ranges::transform(x.values<const float>(), y.begin(), [](float value) { return 3 * value; });
}

std::vector<float> run_on(const Model& model, const std::vector<float>& x, size_t output = 0) {
  return to_vector<float>(model.run({{"x", to_tensor<float>(x, {std::ssize(x)})}}).at(output));
}

/// Computes -Mine(-x).
Network between_negations(const Operators& operators) {
  const std::vector<toy::Node> nodes{{"Neg", {"x"}, {"a"}}, {"Mine", {"a"}, {"b"}}, {"Neg", {"b"}, {"y"}}};
  return toy::network(toy::graph({{"x", toy::f32, Dims{kDynamic}}}, nodes, {{"y"}}), operators);
}

/// The parameter is whether the operator has a shape rule, which decides how its node is run.
class CustomOperator : public testing::TestWithParam<bool> {
 protected:
  static Operators mine(Body run,
                        const std::function<OutputSpecs(const NodeInfo&, InputSpecs)>& rule = like_first_input) {
    Operators operators;
    operators.add({"", "Mine"}, std::move(run), GetParam() ? rule : nullptr);
    return operators;
  }
};

TEST_P(CustomOperator, RunsAmongBuiltInOnesOnEachDevice) {
  const Network network = between_negations(mine(triple));
  EXPECT_EQ(describe(network.outputs()[0]), GetParam() ? "f32[?]" : "f32[...]");
  for (const char* device : {"cpu", "reference"}) {
    const Model model(network, {.device = device});
    EXPECT_THAT(run_on(model, {1, 2}), ElementsAre(3, 6));
    EXPECT_THAT(run_on(model, {1, 2, -5}), ElementsAre(3, 6, -15));
    EXPECT_THAT(run_on(model, {}), ElementsAre());
  }
}

TEST_P(CustomOperator, TakesOptionalInputsAndGivesOutputsOfSeveralTypes) {
  const auto run = [](KernelContext& context) {
    EXPECT_THAT(context.node().inputs, ElementsAre("x", "", "x"));
    EXPECT_FALSE(context.has_input(1) || context.has_input(3));
    EXPECT_EQ(context.input(2).buffer().location(), Location());
    EXPECT_EQ(context.stream(), nullptr);
    context.output(0, DType::u8, {}).values<uint8_t>()[0] = 7;
    context.output(2, DType::i64, {0});
    const std::span sum = context.output(3, DType::f32, {1}).values<float>();
    sum[0] = context.input(0).values<float>()[0] + context.input(2).values<float>()[1];
  };
  const auto rule = [](const NodeInfo&, InputSpecs inputs) -> OutputSpecs {
    EXPECT_FALSE(inputs[1]);
    return {{DType::u8, {}}, {}, {DType::i64, {0}}, {DType::f32, {1}}};
  };
  const std::string graph =
      toy::graph({{"x"}}, {{"Mine", {"x", "", "x"}, {"a", "", "b", "c"}}}, {{"a", toy::u8}, {"b", toy::i64}, {"c"}});
  const Model model(toy::network(graph, mine(run, rule)));
  EXPECT_THAT(run_on(model, {1, 20}, 0), ElementsAre(7));
  EXPECT_THAT(run_on(model, {1, 20}, 1), ElementsAre());
  EXPECT_THAT(run_on(model, {1, 20}, 2), ElementsAre(21));
}

TEST_P(CustomOperator, IsNeitherFoldedNorMerged) {
  float calls = 0;
  const auto count = [&](KernelContext& context) { context.output(0, DType::f32, {1}).values<float>()[0] = ++calls; };
  const auto rule = [](const NodeInfo&, InputSpecs) { return OutputSpecs{{DType::f32, {1}}}; };
  const std::vector<toy::Node> nodes{{"Mine", {"x"}, {"a"}},      {"Mine", {"x"}, {"b"}},
                                     {"Shape", {"x"}, {"fixed"}}, {"Mine", {"fixed"}, {"c"}},
                                     {"Mine", {}, {"d"}},         {"Sum", {"a", "b", "c", "d"}, {"y"}}};
  const Model model(toy::network(toy::graph({{"x", toy::f32, Dims{kDynamic}}}, nodes, {{"y"}}), mine(count, rule)));
  EXPECT_EQ(calls, 0);
  EXPECT_THAT(run_on(model, {0}), ElementsAre(1 + 2 + 3 + 4));
  EXPECT_THAT(run_on(model, {0}), ElementsAre(5 + 6 + 7 + 8));
  EXPECT_THAT(run_on(model, {}), ElementsAre(9 + 10 + 11 + 12));
}

TEST_P(CustomOperator, AnExceptionFailsThatRunAloneAndIsItsCause) {
  const Model model(between_negations(mine([](KernelContext& context) {
    if (context.input(0).values<float>()[0] == 0) throw std::domain_error("not zero, please");
    triple(context);
  })));
  Request request(model);
  request.set_input("x", to_tensor<float>({0}, {1}));
  request.start();
  try {
    request.wait();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), testing::ContainsRegex("node 'b'.*: not zero, please"));
    ASSERT_TRUE(error.cause());
    EXPECT_THROW(std::rethrow_exception(error.cause()), std::domain_error);
  }
  request.set_input("x", to_tensor<float>({2}, {1}));
  request.run();
  EXPECT_THAT(to_vector<float>(request.output(0)), ElementsAre(6));
}

TEST_P(CustomOperator, AKernelsMistakesAreNamed) {
  const auto message = [](const Body& run) {
    return message_of(ErrorCode::invalid_argument, [&] { run_on(Model(between_negations(mine(run))), {1}); });
  };
  EXPECT_THAT(message([](KernelContext&) {}), HasSubstr("the kernel did not write output 0"));
  EXPECT_THAT(message([](KernelContext&) { throw 1; }), HasSubstr("not a std::exception"));
  EXPECT_THAT(message([](KernelContext& context) { context.output(0, DType::f32, {-1}); }), HasSubstr("[-1]"));
  const auto twice = [](KernelContext& context) {
    context.output(0, DType::f32, {2});
    context.output(0, DType::f32, {3});
  };
  EXPECT_THAT(message(twice), HasSubstr(GetParam() ? "as f32[2], but its shape rule said f32[1]"
                                                   : "as f32[3], but has already made it f32[2]"));
}

TEST_P(CustomOperator, SharesItsWorkAmongTheRunsThreads) {
  for (const int threads : {1, 2}) {
    const int expected = std::min(threads, usable_cores());
    const auto run = [&](KernelContext& context) {
      ASSERT_EQ(context.threads(), expected);
      std::latch all_there(expected);
      context.parallel_for(expected, [&](int64_t) { all_there.arrive_and_wait(); });

      std::vector<std::atomic<int>> visits(1001);
      context.parallel_for(
          143, [&](int64_t outer) { context.parallel_for(7, [&](int64_t inner) { ++visits[outer * 7 + inner]; }); });
      EXPECT_TRUE(std::ranges::all_of(visits, [](const std::atomic<int>& count) { return count == 1; }));
      EXPECT_THROW(context.parallel_for(9, [](int64_t) { throw std::range_error("task"); }), std::range_error);
      triple(context);
    };
    EXPECT_THAT(run_on(Model(between_negations(mine(run)), {.threads = threads}), {1}), ElementsAre(3));
  }
}

TEST_P(CustomOperator, ServesConcurrentRunsWithOneKernel) {
  constexpr int kRuns = 3;
  std::latch all_inside(kRuns);
  const Model model(between_negations(mine([&](KernelContext& context) {
    all_inside.arrive_and_wait();
    triple(context);
  })));
  std::vector<std::jthread> runs;
  for (int size = 1; size <= kRuns; ++size) {
    runs.emplace_back(
        [&, size] { EXPECT_EQ(run_on(model, std::vector<float>(size, 2)), std::vector<float>(size, 6)); });
  }
}

TEST_P(CustomOperator, RunsInALoopsBody) {
  const std::string body = toy::graph({{"turn", toy::i64}, {"go", toy::boolean}, {"a"}}, {{"Mine", {"a"}, {"b"}}},
                                      {{"go", toy::boolean}, {"b"}});
  const std::string graph =
      toy::graph({{"x"}}, {{"Size", {"x"}, {"n"}}, {"Loop", {"n", "", "x"}, {"y"}, body}}, {{"y"}});
  EXPECT_THAT(run_on(Model(toy::network(graph, mine(triple))), {1, 2, 0}), ElementsAre(27, 54, 0));
}

INSTANTIATE_TEST_SUITE_P(Runtime, CustomOperator, testing::Bool(),
                         [](const auto& given) { return given.param ? "WithRule" : "WithoutRule"; });

TEST(CustomOperators, AShapeRuleKeepsTheNodeInsideOneStage) {
  // The reference device runs a stage as one step.
  for (const bool has_rule : {false, true}) {
    Operators operators;
    operators.add({"", "Mine"}, triple, has_rule ? like_first_input : nullptr);
    Request request{Model(between_negations(operators), {.device = "reference"})};
    request.set_input("x", to_tensor<float>({1}, {1}));
    EXPECT_EQ(request.profile().size(), has_rule ? 1 : 3);
  }
}

TEST(CustomOperators, AnOutputsShapeMayDependOnData) {
  Operators operators;
  operators.add({"", "Mine"}, [](KernelContext& context) {
    const auto count = static_cast<int64_t>(-context.input(0).values<float>()[0]);
    const std::span y = context.output(0, DType::f32, {count}).values<float>();
    std::iota(y.begin(), y.end(), 1.0F);
  });
  const Model model(between_negations(operators));
  EXPECT_THAT(run_on(model, {3}), ElementsAre(-1, -2, -3));
  EXPECT_THAT(run_on(model, {0}), ElementsAre());
  EXPECT_THAT(run_on(model, {1}), ElementsAre(-1));
}

class Counted final : public Kernel {
 public:
  explicit Counted(const NodeInfo& node) { names.push_back(node.name), ++alive; }
  ~Counted() override { --alive; }

  void run(KernelContext& context) const override { triple(context); }
  OutputSpecs infer(InputSpecs inputs) const override { return {inputs[0].value()}; }

  static inline std::vector<std::string> names;
  static inline int alive = 0;
};

TEST(CustomOperators, AKernelIsMadeOnceAndLivesAsLongAsItsModels) {
  Counted::names.clear();
  std::optional<Model> model;
  {
    Operators operators;
    operators.add<Counted>({"", "Mine"});
    Network network = between_negations(operators);
    network.reshape({{"x", {2}}});
    network.convert_outputs({{"y", {.divide = 3}}});
    EXPECT_THAT(run_on(Model(network), {1, 2}), ElementsAre(1, 2));
    model.emplace(std::move(network));
  }
  EXPECT_THAT(run_on(*model, {4, 5}), ElementsAre(4, 5));
  EXPECT_THAT(Counted::names, ElementsAre("b"));
  EXPECT_EQ(Counted::alive, 1);
  model.reset();
  EXPECT_EQ(Counted::alive, 0);
}

TEST(CustomOperators, ASavedNetworkIsReadWithItsOperatorsAgain) {
  ModelOptions options;
  options.operators.add({"", "Mine"}, triple);
  Network network = between_negations(options.operators);
  network.add_outputs({"b"});
  const std::filesystem::path path = testing::TempDir() + "custom-" + std::to_string(getpid()) + ".tercel";
  network.save(path);
  EXPECT_THAT(run_on(Model(path, options), {2}, 1), ElementsAre(-6));
  EXPECT_THAT(message_of(ErrorCode::unsupported, [&] { Network::from_file(path); }), HasSubstr("custom-operators.md"));
  std::filesystem::remove(path);
}

TEST(CustomOperators, TheNewestVersionThatTheModelReachesServes) {
  Operators operators;
  const auto add = [&](int version) {
    operators.add({"ai.onnx", "Mine", version}, [version](KernelContext& context) {
      context.output(0, DType::f32, {}).values<float>()[0] = static_cast<float>(-version);
    });
  };
  add(14);  // The toy networks have version 13.
  EXPECT_THAT(message_of(ErrorCode::unsupported, [&] { between_negations(operators); }),
              HasSubstr("the Mine that was given serves domain '' from version 14"));
  add(12);
  add(1);
  EXPECT_THAT(run_on(Model(between_negations(operators)), {0}), ElementsAre(12));
}

}  // namespace
}  // namespace tercel
