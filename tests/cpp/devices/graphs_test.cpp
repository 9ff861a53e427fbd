// Whole graphs: the optimised plan against the graph as written, on reference kernels.

#include "base/elements.h"
#include "devices/cpu/cpu_device.h"
#include "devices/samples.h"
#include "errors.h"

namespace tercel {
namespace {

using testing::HasSubstr;

class Graphs : public EveryTarget {};
INSTANTIATE_TEST_SUITE_P(Cpu, Graphs, EveryTarget::all(), EveryTarget::name);

TEST_P(Graphs, RandomOnesMatchTheReference) {
  for_each_seed(1000, [](Trial& trial, const cpu::Kernels& kernels) { trial.check(kernels, any_graph(trial), 5e-5); });
}

TEST_P(Graphs, ChainsMatchTheReference) {
  int chained = 0;
  for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Trial trial(seed);
    const bool is_wide = trial.one_in(4);
    Value x = trial.input({trial.between(1, 2), trial.between(9, is_wide ? 14 : 50),
                           is_wide ? 800 : trial.between(9, 40), trial.between(1, 8)});
    for (int64_t count = trial.between(2, 6); count > 0; --count) {
      const int64_t size = trial.one_of({1, 3, 3, 5});
      const Window window{size, trial.one_of({1, 1, 1, 2}), 1, size / 2, size / 2 + (trial.one_in(6) ? 2 : 0)};
      const Window same{3, 1, 1, 1, 1};
      switch (trial.between(0, 5)) {
        case 0: x = Value(Pool{ReduceKind::sum, window, window}, {x}) * (1.0 / size); break;
        case 1: x = trial.conv(x, x.dim(3), window, window, x.dim(3)); break;
        case 2: x = x + trial.conv(relu(trial.conv(x, 16, same, same)), x.dim(3), same, same); break;
        case 3: x = normalize(x * trial.input({x.dim(1), x.dim(2), 1}), {3}, 0.5); break;
        case 4: x = trial.conv(slice(x, 3, x.dim(3) / 2, x.dim(3) - x.dim(3) / 2), 12, {}, {}); break;
        default: x = tanh(trial.conv(x, trial.between(1, 20), window, window));
      }
    }
    chained += trial.check(cramped(), {x}, 5e-5).find(" > ") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(chained, 40);
}

TEST_P(Graphs, ScoresAreEnlargedAndComparedStripByStrip) {
  Trial trial(0);
  std::vector<std::int32_t> places(160);
  for (std::int32_t i = 0; i < 160; ++i) places[i] = std::min(i / 16 + i % 2, 9);
  const Value indices = literal(to_tensor(places, {80, 2}));
  const Value weights = full({80, 2}, 0.5, DType::f32);
  const Value whole = unary(UnaryKind::round, trial.input({1, 10, 10, 21}, 50));
  const Value large(Resample{{1, 2}}, {whole, indices, weights, indices, weights});
  EXPECT_THAT(trial.check(cramped(), {{TopK{1}, {to_channels_first(large)}}}, 0), HasSubstr("resample > arg max"));
}

TEST_P(Graphs, WideWindowsAreNotChained) {
  Trial trial(0);
  const Window wide{3, 1, 32, 32, 32};
  const Value x = trial.input({1, 80, 80, 4});
  EXPECT_THAT(trial.check(cramped(), {trial.conv(trial.conv(x, 4, wide, wide), 4, wide, wide)}),
              testing::MatchesRegex("((planar )?conv 3x3\n){2}"));
}

TEST_P(Graphs, ExtremeButLegalShapesRun) {
  Trial trial(0);
  const Window sparse{2, 1000};
  const Value spread(ConvTranspose{sparse, sparse},
                     {trial.input({1, 1, 1, 64}), trial.weights({64, 64, 2, 2}), trial.weights({64})});
  const Value indices = literal(to_tensor(std::vector<std::int32_t>{1, 0, 1}, {3, 1}));
  const Value resized(Resample{{11}}, {trial.input(filled(Shape::kMaxRank, 2)), indices, trial.weights({3, 1})});
  trial.check(kernels(), {spread, resized});
}

TEST_P(Graphs, AResidualBlockIsTwoSteps) {
  Trial trial(0);
  const auto conv = [&](const Value& x) {
    return to_channels_first(trial.conv(to_channels_last(x), 8, {}, {})) * trial.weights({8, 1, 1}) +
           trial.weights({8, 1, 1});
  };
  const Value x = to_channels_first(trial.input({1, 5, 5, 8}));
  EXPECT_EQ(trial.check(kernels(), {to_channels_last(relu(conv(relu(conv(x))) + x))}),
            "conv 1x1 + relu\nconv 1x1 + add, relu\n");
}

TEST_P(Graphs, SlicingAndConcatenatingCopyNothing) {
  Trial trial(0);
  const Value x = trial.input({1, 5, 5, 16});
  const Value left = trial.conv(slice(x, 3, 0, 8), 8, {}, {});
  const Value right = trial.conv(slice(x, 3, 8, 8), 8, {}, {});
  EXPECT_EQ(trial.check(kernels(), {concat({left, right, sigmoid(left)}, 3)}), "conv 1x1\nconv 1x1\nsigmoid\n");
}

TEST_P(Graphs, SlicesThatAreConcatenatedAgainAreMadeInPlace) {
  Trial trial(0);
  const Value x = trial.conv(trial.input({1, 5, 5, 8}), 32, {}, {});
  const Value left = slice(x, 3, 0, 16);
  const Value right = slice(x, 3, 16, 16);
  EXPECT_EQ(trial.check(kernels(), {concat({left, right, sigmoid(right)}, 3)}), "conv 1x1\nsigmoid\n");
  trial.check(kernels(), {concat({right, left, right, right}, 3), concat({left, right}, 2)});
}

TEST_P(Graphs, AResultMayOverwriteOnlyWhatItHasRead) {
  for_each_seed(24, [](Trial& trial, const cpu::Kernels& kernels) {
    const Window window = trial.one_in(2) ? Window{3, 1, 1, 1, 1} : Window();
    const Value x = trial.conv(trial.input({1, 9, 9, 4}), 40, {}, {});
    const Value inner = trial.conv(x, window.size > 1 ? 40 : 500, {}, {});
    const Value sum = trial.conv(inner, 40, window, window, window.size > 1 && trial.one_in(2) ? 40 : 1) + x;
    const Value y = trial.one_in(2) ? relu(sum) : sigmoid(sum) * x;
    // The sum's other operand is also the convolution's input, whose neighbouring pixels are still needed.
    trial.check(kernels, {trial.conv(trial.conv(y, 40, window, window) + y, 4, {}, {})});
  });
}

TEST_P(Graphs, GuardsAndMasksJoinTheStepBeforeThem) {
  Trial trial(0);
  const Value x = sqrt(trial.input({4, 20}));
  const Value is_nan = unary(UnaryKind::invert, equal(x, x));
  EXPECT_EQ(trial.check(kernels(), {select(is_nan, scalar_like(0, x), x)}), "sqrt, equal, Select\n");
  const Value mask = cast(less(x, scalar_like(0.5, x)), DType::f32);
  EXPECT_EQ(trial.check(kernels(), {x * mask}), "sqrt, less, Select, mul\n");
}

TEST_P(Graphs, GrowingConcatenationsShareOneBuffer) {
  Trial trial(0);
  std::vector<Value> parts{relu(trial.input({1, 5, 5, 8}))};
  for (int layer = 0; layer < 3; ++layer) parts.push_back(trial.conv(concat(parts, 3), 16, {}, {}));
  EXPECT_EQ(trial.check(kernels(), {concat(parts, 3)}), "max\nconv 1x1\nconv 1x1\nconv 1x1\n");
}

TEST_P(Graphs, NarrowSiblingsAreOneConvolution) {
  Trial trial(0);
  const Value x = trial.input({1, 5, 5, 8});
  const std::vector<Value> heads{sigmoid(trial.conv(x, 1, {}, {})), relu(trial.conv(x, 4, {}, {})),
                                 trial.conv(x, 16, {}, {})};
  EXPECT_EQ(trial.check(kernels(), heads), "conv 1x1\nsigmoid\nmax\nconv 1x1\n");
}

TEST_P(Graphs, TapsThatMeetOnlyPaddingAreDropped) {
  Trial trial(0);
  EXPECT_EQ(trial.check(kernels(), {trial.conv(trial.input({1, 6, 7, 8}), 8, {3, 1, 6, 6, 6}, {3, 1, 6, 6, 6})}),
            "conv 1x3\n");
}

TEST_P(Graphs, AttentionCopiesNothing) {
  Trial trial(0);
  const Value x = trial.input({1, 10, 32});
  const Value all = transpose(reshape(matmul(x, trial.weights({32, 96}, 0.2F)) + trial.weights({96}), {1, 10, 3, 4, 8}),
                              {2, 0, 3, 1, 4});
  const auto part = [&](int64_t index) { return gather(all, scalar(static_cast<double>(index), DType::i64), 0); };
  const Value heads = matmul(softmax(matmul(part(0), swap_axes(part(1), -1, -2)) * 0.3, -1), part(2));
  const Value y = x + matmul(reshape(swap_axes(heads, 1, 2), x.shape()), trial.weights({32, 32}, 0.2F));
  EXPECT_EQ(trial.check(kernels(), {y}), "conv 1x1\nmatmul + mul\nsoftmax\nmatmul\nconv 1x1 + add\n");
}

TEST_P(Graphs, AttentionMayRegroupItsHeadsAnywhere) {
  Trial trial(0);
  const auto scores = [&](int64_t heads) { return matmul(trial.input({heads, 16, 8}), trial.input({heads, 8, 20})); };
  const Value masked = reshape(reshape(scores(6), {2, 3, 16, 20}) + trial.input({2, 1, 16, 20}), {6, 16, 20});
  for (const Value& y : {matmul(softmax(reshape(scores(1), {1, 1, 16, 20}), 3), trial.input({1, 20, 5})),
                         matmul(softmax(masked, 2), trial.input({6, 20, 5}))}) {
    EXPECT_EQ(trial.check(kernels(), {y}), "attention\n");
  }
}

TEST_P(Graphs, NoProductIsMadeTwice) {
  Trial trial(0);
  const Value scores = matmul(trial.input({2, 16, 8}), trial.input({2, 8, 20}));
  EXPECT_THAT(trial.check(kernels(), {scores, matmul(softmax(scores, 2), trial.input({2, 20, 5}))}),
              testing::Not(HasSubstr("attention")));
  const Value made = relu(trial.conv(trial.input({1, 5, 6, 7}), 12, {}, {}));
  const std::string steps =
      trial.check(kernels(), {made, transpose(reshape(made, {1, 5, 6, 3, 2, 2}), {0, 1, 4, 2, 5, 3})});
  EXPECT_EQ(steps.find("conv"), steps.rfind("conv"));
}

TEST_P(Graphs, PaddingThatWrapsIsNotChained) {
  Trial trial(0);
  std::vector<int64_t> places(82);
  for (int64_t i = 0; i < 82; ++i) places[i] = (i + 79) % 80;
  const Value x = trial.conv(trial.input({1, 80, 80, 4}), 16, {}, {});
  EXPECT_THAT(trial.check(cramped(), {gather(gather(x, integers(places), 1), integers(places), 2)}),
              HasSubstr("\nresample"));
}

TEST_P(Graphs, UntunedOperatorsAreMarked) {
  Trial trial(0);
  EXPECT_THAT(trial.check(kernels(), {relu(unary(UnaryKind::atan, swap_axes(trial.input({3, 4}), 0, 1)))}),
              HasSubstr("*atan\n"));
}

TEST_P(Graphs, AConstantThatFailsNamesTheNodeThatReadsIt) {
  Trial trial(0);
  const Value x = trial.input({2});
  const Value spoilt = gather(trial.weights({3}), weight(to_tensor<int64_t>({0, 3})), 0);
  for (const Value& y : {x + spoilt, concat({x, spoilt}, 0), binary(BinaryKind::pow, x, spoilt)}) {
    y.attribute_to("reader");
    WeightStore store;
    const auto compile = [&] { cpu::open_device(1, kernels())->compile(Graph({&y, 1}), store); };
    EXPECT_EQ(message_of(ErrorCode::invalid_argument, compile),
              "node 'reader': index 3 is out of range for an axis of size 3");
  }
}

}  // namespace
}  // namespace tercel
