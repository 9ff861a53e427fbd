// The CUDA kernels that serve the usual shapes, and the rewrites that lead to them.

#include <cmath>

#include "base/elements.h"
#include "cuda/kernel_fixture.h"
#include "cuda/plugin_choice.h"
#include "devices/cuda/gpu.h"
#include "devices/cuda/layers/conv_cost.h"
#include "devices/cuda/plan/layouts.h"
#include "simulated_gpu/simulated_gpu.h"

namespace tercel {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr Window kSame{3, 1, 1, 1, 1};

/// Any part of what a fixed epilogue can do, and at times a step more.
Value with_usual_ending(Trial& trial, Value y) {
  using enum UnaryKind;
  const Shape shape = y.shape();
  const auto term = [&] {
    const int64_t kind = trial.between(0, 2);
    if (kind == 0) return trial.weights({shape[-1]});
    const Value given = trial.input(kind == 1 ? shape : Shape{shape[0], 1, 1, shape[-1]});
    return after_conv(trial, given);
  };
  // Made first, so that the value under test is the head of its group.
  const Value terms[]{term(), term(), term(), term()};
  if (trial.one_in(3)) y = terms[0] * y;
  if (trial.one_in(3)) y = terms[1] + y;
  if (trial.one_in(3)) y = terms[2] + y;
  switch (trial.between(0, 5)) {
    case 0: y = relu(y); break;
    case 1: y = clamp(y, -0.5, 0.25); break;
    case 2: y = binary(BinaryKind::prelu, y, scalar_like(0.1, y)); break;
    case 3: y = unary(trial.one_of({sigmoid, silu, gelu, gelu_tanh, hard_swish}), y); break;
    default: break;
  }
  if (trial.one_in(3)) y = terms[3] + y;
  return trial.one_in(5) ? unary(abs, y) - y * 0.5 : y;
}

Value any_conv(Trial& trial) {
  const Window window = trial.one_in(2) ? Window() : trial.one_in(2) ? kSame : any_window(trial, 3);
  const int64_t groups = trial.one_of({1, 1, 1, 2});
  const int64_t inputs = trial.one_of({1, 3, 8, 24, 40, 136});
  const Value x = any_image(trial, window, window, groups * inputs, inputs > 40 ? 5 : 16);
  return with_usual_ending(trial, trial.conv(x, groups * trial.one_of({5, 16, 24, 72, 136}), window, window, groups));
}

bool has_real_gpu() { return std::getenv("TERCEL_CUDA_PLUGIN") != simulated_plugin(); }

/// Has the simulated GPU play another for its scope. A real one stays as it is.
struct OtherGpu {
  explicit OtherGpu(const cuda::Abilities& abilities) { simulated::set_conditions({.abilities = abilities}); }
  OtherGpu(const OtherGpu&) = delete;
  OtherGpu& operator=(const OtherGpu&) = delete;
  ~OtherGpu() { simulated::set_conditions({}); }
};

TEST_F(CudaKernel, ConvWithUsualEndings) {
  for_each_seed_and_precision(48, [&](Trial& trial) { check_on_gpu(trial, any_conv(trial)); });
  use(Precision::tf32, 3e-3);
  for_each_seed(12, [&](Trial& trial) { check_on_gpu(trial, any_conv(trial)); });
}

TEST_F(CudaKernel, ConvOnASmallOldGpu) {
  const OtherGpu other({.multiprocessors = 1, .shared_bytes = 64 << 10});
  for_each_seed_and_precision(24, [&](Trial& trial) { check_on_gpu(trial, any_conv(trial)); });
}

TEST_F(CudaKernel, ConvOfManyPixelsTakesLargeTiles) {
  // A real GPU needs far more pixels for the same choices.
  const int64_t rows = has_real_gpu() ? 1463 : 11;
  const OtherGpu other(
      {.multiprocessors = 1, .shared_bytes = 99 << 10, .has_tensor_cores = true, .has_quick_tf32 = true});
  for (const auto& [precision, coarsest] :
       {std::pair{Precision::f32, 0.0}, {Precision::tf32, 3e-3}, {Precision::f16, 1e-2}}) {
    use(precision, coarsest);
    for (const int64_t outputs : {9, 32, 64, 128}) {
      Trial trial(0);
      const Value x = trial.input({1, rows, 23, 24});
      EXPECT_THAT(check(trial, {unary(UnaryKind::silu, trial.conv(x, outputs, kSame, {}))}), Not(HasSubstr("*")));
    }
  }
}

/// The smallest 3x1 convolution, of those tried, for which the GPU takes a tile. Its last tile of pixels is not full.
std::optional<cuda::ConvWork> work_for_tile(cuda::Math math, int index, const cuda::Abilities& gpu) {
  const cuda::ConvTile& tile = cuda::ConvKernel::kTiles[index];
  for (int64_t blocks = 1; blocks <= int64_t{4} * gpu.multiprocessors; blocks += ceil_div(blocks, 8)) {
    for (const int64_t inputs : {8, 24, 72, 200}) {
      const int64_t pixels = blocks * tile.pixels - 3;
      const cuda::ConvWork work{math, 1, pixels, tile.channels - 1, 3 * inputs, pixels * inputs};
      if (cuda::best_tiling(work, gpu).tile == index) return work;
    }
  }
  return std::nullopt;
}

TEST_F(CudaKernel, EveryTileOfAConv) {
  const OtherGpu other(
      {.multiprocessors = 2, .shared_bytes = 227 << 10, .has_tensor_cores = true, .has_quick_tf32 = true});
  const cuda::Abilities gpu = cuda::Gpu::open(0).driver().abilities();
  const auto test = [&](Precision precision, cuda::Math math, double coarsest) {
    use(precision, coarsest);
    for (int index = 0; index < std::ssize(cuda::ConvKernel::kTiles); ++index) {
      const std::optional<cuda::ConvWork> work = work_for_tile(math, index, gpu);
      // A real GPU may lack the shared memory for it.
      if (!work && has_real_gpu()) continue;
      ASSERT_TRUE(work) << "no convolution takes tile " << index;
      Trial trial(index);
      // An odd number of outputs keeps the libraries out.
      const Value y = trial.conv(trial.input({1, work->pixels, 1, work->depth / 3}), work->outputs, kSame, {});
      EXPECT_THAT(check(trial, {relu(y)}), testing::ContainsRegex("(^|\n)conv 3x1")) << "tile " << index;
    }
  };
  test(Precision::f32, gpu.has_quick_tf32 ? cuda::Math::split_f32 : cuda::Math::f32, 0);
  if (gpu.has_tensor_cores) test(Precision::tf32, cuda::Math::tf32, 3e-3), test(Precision::f16, cuda::Math::f16, 1e-2);
}

TEST_F(CudaKernel, LongSumsHaveThePrecisionOfF32) {
  Trial trial(0);
  // With one sign, errors that lean one way add up.
  const Value x = abs(trial.input({1, 8, 16, 512}));
  const Value weights = abs(trial.weights({64, 512, 3, 3}));
  const Outcome outcome = run(trial, {Value(Conv{kSame, kSame}, {x, weights, full({64}, 0, DType::f32)})});
  const std::vector<double> wanted = to_vector<double>(outcome.wanted[0]);
  for (size_t i = 0; i < wanted.size(); ++i)
    ASSERT_NEAR(outcome.got[0].values<float>()[i], wanted[i], 2e-6 * wanted[i]);
}

TEST_F(CudaKernel, InfinityAndNaNStayInTheirWindows) {
  for (const float odd : {INFINITY, -INFINITY, NAN, std::numeric_limits<float>::max()}) {
    Trial trial(0);
    std::vector<float> numbers(size_t{20} * 20 * 8, 0.3F);
    numbers[1234] = odd;
    const Value y = trial.conv(trial.input(to_tensor(numbers, {1, 20, 20, 8})), 16, kSame, kSame);
    check(trial, {y, relu(y * 0.5)});
  }
}

TEST_F(CudaKernel, SquareWindows) {
  for_each_seed_and_precision(120, [&](Trial& trial) {
    const int64_t size = trial.one_of({2, 3, 3, 5, 7});
    const auto window = [&] {
      return Window{size, trial.between(1, 2), 1, trial.between(0, size / 2), trial.between(0, size / 2)};
    };
    const Window rows = window();
    const Window columns = window();
    const Value x = after_conv(trial, any_image(trial, rows, columns, 8 * trial.between(1, 3), 6));
    const Value y = size > 2 && !trial.one_in(3) ? trial.conv(x, x.dim(3), rows, columns, x.dim(3))
                                                 : Value(Pool{ReduceKind::max, rows, columns}, {x});
    check_on_gpu(trial, with_usual_ending(trial, y));
  });
}

TEST_F(CudaKernel, SquareWindowsOfLargeImagesTakeWholePacks) {
  for_each_seed_and_precision(4, [&](Trial& trial) {
    const int64_t size = trial.one_of({3, 5});
    const Window window{size, 1, 1, size / 2, size / 2};
    const Value x = trial.conv(trial.input({1, 91, 91, 1}), 64, {}, {});
    check_on_gpu(trial, trial.one_in(2) ? trial.conv(x, 64, window, window, 64)
                                        : Value(Pool{ReduceKind::max, window, window}, {x}));
  });
}

TEST_F(CudaKernel, ShortRows) {
  for_each_seed_and_precision(48, [&](Trial& trial) {
    const Value x =
        trial.conv(trial.input({2, 1, trial.between(1, 9), 8}), trial.one_of({64, 72, 264, 1024, 1032}), {}, {});
    const Value y = trial.one_in(2) ? softmax(x * 3, 3) : normalize(x + 2, {3}, 1e-5);
    check_on_gpu(trial, x.dim(3) < 1024 ? with_usual_ending(trial, y) : y * trial.weights({x.dim(3)}));
  });
}

TEST_F(CudaKernel, Attention) {
  const auto body = [&](Trial& trial) {
    const int64_t images = trial.between(1, 2);
    const int64_t heads = trial.between(1, 3);
    const int64_t depth = trial.one_of({8, 32, 40, 64, 128});
    const int64_t queries = trial.one_of({1, 17, 50, 140});
    const int64_t keys = trial.one_of({2, 32, 49, 130});
    const auto split = [&](int64_t count, const Dims& order) {
      const Value all = trial.input({images, count, heads, depth}, 2);
      return transpose(trial.one_in(2) ? all * 0.7 : all, order);
    };
    const Value q = split(queries, {0, 2, 1, 3});
    Value scores = matmul(q, trial.one_in(4) ? trial.input({heads, depth, keys}) : split(keys, {0, 2, 3, 1}));
    scores = trial.one_in(2) ? scores * 0.25 : scores / 3;
    if (trial.one_in(2))
      scores = scores + trial.input(trial.one_in(2) ? Shape{images, 1, 1, keys} : Shape{heads, queries, keys});
    if (trial.one_in(3)) scores = trial.input({queries, keys}) + scores;
    Value y = matmul(softmax(scores, 3), split(keys, {0, 2, 1, 3}));
    if (trial.one_in(2)) y = reshape(transpose(y, {0, 2, 1, 3}), {images, queries, heads * depth});
    EXPECT_THAT(check(trial, {y}), testing::AllOf(HasSubstr("attention"), Not(HasSubstr("softmax"))));
  };
  for_each_seed(40, body);
  use(Precision::tf32, 5e-3);
  for_each_seed(16, body);
  use(Precision::f16, 1e-2);
  for_each_seed(24, body);
}

TEST_F(CudaKernel, AttentionObeysMasksThatHideWholeRuns) {
  for (const float hidden : {-INFINITY, std::numeric_limits<float>::lowest()}) {
    Trial trial(0);
    constexpr int64_t kKeys = 150;
    std::vector<float> mask(3 * kKeys, hidden);
    mask[kKeys - 1] = mask[kKeys] = 0;  // The third query sees nothing.
    const Value scores =
        matmul(trial.input({3, 16}), trial.input({16, kKeys})) + trial.input(to_tensor(mask, {3, kKeys}));
    EXPECT_EQ(check(trial, {matmul(softmax(scores, 1), trial.input({kKeys, 8}))}), "attention\n");
  }
}

TEST_F(CudaKernel, AttentionKeepsInfinityAndNaNApart) {
  for (const float odd : {INFINITY, -INFINITY, NAN}) {
    for (int operand = 0; operand < 3; ++operand) {
      Trial trial(0);
      const auto matrix = [&](int index) {
        std::vector<float> numbers = to_vector<float>(reference::evaluate(trial.weights({40, 12})));
        if (index == operand) numbers[77] = odd;
        return trial.input(to_tensor(numbers, {40, 12}));
      };
      const Value queries = matrix(0);
      const Value scores = matmul(queries, swap_axes(matrix(1), 0, 1));
      const Value weights = softmax(scores + trial.weights({40}), 1);
      EXPECT_EQ(check(trial, {matmul(weights, matrix(2))}), "attention\n") << odd << " in operand " << operand;
    }
  }
}

TEST_F(CudaKernel, ConvOfAConstantImage) {
  for_each_seed_and_precision(4, [&](Trial& trial) {
    const Value bias = tanh(trial.input({8}));
    check_on_gpu(trial, {Conv{kSame, kSame}, {trial.weights({1, 5, 5, 3}), trial.weights({8, 3, 3, 3}), bias}});
  });
}

TEST_F(CudaKernel, AttentionWhoseWeightsAreWantedIsNotFused) {
  Trial trial(0);
  const Value weights = softmax(matmul(trial.input({5, 8}), trial.input({8, 6})) * 0.3, 1);
  EXPECT_EQ(check(trial, {weights, matmul(weights, trial.input({6, 8}))}),
            "cuBLASLt matmul + mul\nsoftmax\ncuBLASLt matmul\n");
}

TEST_F(CudaKernel, TokensAndBatchDoNotChangePlacesAroundALayer) {
  for (const int64_t batch : {1, 3}) {
    Trial trial(0);
    const auto linear = [&](const Value& x, int64_t outputs) {
      const Value y = trial.conv(reshape(x, joined({1}, x.shape())), outputs, {}, {});
      return reshape(y, with_dim(x.shape(), -1, outputs));
    };
    const Value x = trial.input({10, batch, 64});
    const Value y = x + swap_axes(linear(unary(UnaryKind::gelu, linear(swap_axes(x, 0, 1), 32)), 64), 0, 1);
    const Graph fused = cuda::fuse_across_layouts(Graph({&y, 1}));
    EXPECT_THAT(to_string(fused), Not(HasSubstr("Transpose")));
    const Value& last = fused[fused.outputs()[0]];
    EXPECT_TRUE(last.as<Reshape>() && last.operand(0).operand(1).as<Conv>()) << to_string(fused);
    EXPECT_TRUE(
        identical(reference::evaluate({&last, 1}, trial.inputs())[0], reference::evaluate({&y, 1}, trial.inputs())[0]));
  }
}

TEST_F(CudaKernel, PatchesBecomeRows) {
  for_each_seed_and_precision(4, [&](Trial& trial) {
    const Value x = to_channels_last(trial.input({2, 3, 24, 32}));
    EXPECT_THAT(check(trial, {trial.conv(x, 16, {12, 12}, {8, 8})}), HasSubstr("conv 1x1"));
    const Value larger(ConvTranspose{{2, 2}, {3, 3}}, {x, trial.weights({3, 5, 2, 3}), trial.weights({5})});
    EXPECT_THAT(check(trial, {relu(larger)}), HasSubstr("conv 1x1"));
  });
}

}  // namespace
}  // namespace tercel
