// Plans for more cores than this machine may have. Their results must be those of one thread, bit for bit.

#include "base/elements.h"
#include "base/processor.h"
#include "devices/cpu/steps/step.h"
#include "devices/samples.h"

namespace tercel {
namespace {

constexpr Window kSame{3, 1, 1, 1, 1};
constexpr Window kHalving{3, 2, 1, 1, 1};

class ManyThreads : public testing::TestWithParam<int> {
 protected:
  ManyThreads() { trial_.use_threads(GetParam()); }

  std::string check(const std::vector<Value>& outputs, double tolerance = 5e-5) {
    return trial_.check(cpu::supported_kernels().front(), outputs, tolerance);
  }

  AssumedCores cores_{GetParam()};
  Trial trial_{static_cast<unsigned>(GetParam())};
};
INSTANTIATE_TEST_SUITE_P(Cpu, ManyThreads, testing::Values(3, 8, 32));

TEST_P(ManyThreads, ATeamHasThemAllAndUsesAsManyAsItIsTold) {
  Team team(100);
  ASSERT_EQ(team.size(), GetParam());
  for (const int most : {1, 2, 5, 100}) {
    std::vector<int> members(300, -1);
    team.for_each(300, [&](int64_t task, int member) { members[task] += member + 1; }, 1, most);
    EXPECT_THAT(members, testing::Each(testing::AllOf(testing::Ge(0), testing::Lt(std::min(most, team.size())))));
  }
}

TEST_P(ManyThreads, Convolutions) {
  const Value x = relu(trial_.input({1, 7, 7, 500}));
  const Value crops = trial_.input({11, 4, 4, 128});
  const Value wide = trial_.input({1, 61, 67, 24});
  check({trial_.conv(x, 1100, {}, {}), trial_.conv(x + 1, 520, kHalving, kHalving),
         trial_.conv(crops, 200, kSame, kSame), trial_.conv(wide, 72, kSame, kSame),
         trial_.conv(wide, 2, kSame, kSame)});
}

TEST_P(ManyThreads, Chains) {
  Value x = trial_.input({2, 600, 330, 3});
  x = relu(trial_.conv(x, 16, kHalving, kHalving));
  x = trial_.conv(trial_.conv(x, 16, kSame, kSame, 16), 48, {}, {});
  EXPECT_THAT(check({{Pool{ReduceKind::max, kHalving, kHalving}, {x}}}), testing::HasSubstr(" > "));
}

TEST_P(ManyThreads, AttentionAndLines) {
  const Value x = trial_.input({3, 500, 32});
  const Value y = matmul(softmax(matmul(x, swap_axes(x, 1, 2)), 2), x);
  check({normalize(y, {2}, 1e-5), reduce(ReduceKind::mean, y, {1}), {TopK{1, 9}, {x}}});
}

TEST_P(ManyThreads, ReferenceKernels) {
  const Value x = trial_.input({1, 37, 50, 41}, 20);
  const Value whole = cast(x, DType::i64);
  const Value by_row = cast(trial_.input({37, 1, 1}, 9), DType::i64);
  const Value by_column = cast(trial_.input({41}, 9), DType::i64);
  check({whole * by_row + by_column, select(less(whole, by_column), x, trial_.input({50, 1})), cast(x, DType::f16),
         gather(trial_.weights({21, 3}), whole, 0), gather(x, by_column, 2)},
        0);
}

TEST(StepThreads, GrowWithTheWork) {
  EXPECT_EQ(cpu::threads_worth(1000), 1);
  EXPECT_EQ(cpu::threads_worth(1e4), 2);
  EXPECT_THAT(cpu::threads_worth(1e5), testing::AllOf(testing::Ge(4), testing::Le(16)));
  EXPECT_GE(cpu::threads_worth(1e7), 64);
}

}  // namespace
}  // namespace tercel
