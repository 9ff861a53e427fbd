// Placement, transfers, order and memory. `CudaDevice` tests hold on a real GPU too; `SimulatedGpu` tests look inside.

#include <numeric>
#include <thread>

#include "base/elements.h"
#include "cuda/plugin_choice.h"
#include "devices/cuda/plan/half.h"
#include "errors.h"
#include "graph/build.h"
#include "runtime/toy_network.h"
#include "simulated_gpu/simulated_gpu.h"
#include "tercel/tercel.h"

namespace tercel {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pointwise;
using Floats = std::vector<float>;
using Sizes = std::vector<int64_t>;

constexpr Location kGpu{Location::Kind::cuda, 0};
const ModelOptions kOnGpu{.device = "cuda"};
const ModelOptions kKept{.device = "cuda", .keep_on_device = true};

Tensor ramp(const Shape& shape, float start = 0) {
  Tensor tensor(DType::f32, shape);
  for (float& element : tensor.values<float>()) element = std::sin(start++);
  return tensor;
}

Floats floats(const Tensor& tensor) { return to_vector<float>(tensor.to({})); }

Network from(const std::vector<toy::Node>& nodes, const Operators& operators = {}) {
  return toy::network(toy::graph({{"x"}}, nodes, {{"y"}}), operators);
}

/// Five steps, of which the inner three touch neither the input nor the output.
Network softmaxes() {
  return from({{"Softmax", {"x"}, {"a"}},
               {"Softmax", {"a"}, {"b"}},
               {"Softmax", {"b"}, {"c"}},
               {"MatMul", {"c", "a"}, {"d"}},
               {"Softmax", {"d"}, {"y"}}});
}

void expect_as_on_cpu(const Network& network, const Tensor& x, const Tensor& got) {
  EXPECT_THAT(floats(got), Pointwise(FloatNear(1e-6F), floats(Model(network).run({{"x", x.to({})}})[0])));
}

std::vector<std::string> steps_on_host(Request& request) {
  std::vector<std::string> kernels;
  for (const StepProfile& step : request.profile()) {
    if (step.on_host) kernels.push_back(step.kernel);
  }
  return kernels;
}

class SimulatedGpu : public testing::Test {
 protected:
  SimulatedGpu() { simulated::take_counts(); }
  ~SimulatedGpu() override {
    simulated::set_conditions({});
    EXPECT_EQ(simulated::memory_in_use(), memory_before_);
  }

 private:
  PluginChoice choice_{simulated_plugin()};
  size_t memory_before_ = simulated::memory_in_use();
};

TEST_F(SimulatedGpu, FaultsIfTheHostTouchesItsMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Tensor tensor = ramp({4}).to(kGpu);
  EXPECT_DEATH(*reinterpret_cast<volatile char*>(tensor.data()) = 0, "");
}

TEST_F(SimulatedGpu, SaysWhyADeviceCannotBeUsed) {
  const auto refusal = [](const char* device, ErrorCode code) {
    return message_of(code, [&] { Model(softmaxes(), {.device = device}); });
  };
  EXPECT_EQ(refusal("cuda:2", ErrorCode::device), "cannot use cuda:2: the last GPU is cuda:1");
  for (const char* name : {"cuda:", "cuda:-1", "cuda:0x", "cuda0", "CUDA"}) {
    EXPECT_THAT(refusal(name, ErrorCode::invalid_argument), HasSubstr("there is no device"));
  }
  const PluginChoice missing("/no/such/plugin.so");
  EXPECT_THAT(refusal("cuda", ErrorCode::device), HasSubstr("there is no CUDA plugin at /no/such/plugin.so"));
}

TEST(CudaDevice, GivesTheCpusResultsAsShapesChangeAndReturn) {
  const Model model(softmaxes(), kOnGpu);
  EXPECT_EQ(model.location(), kGpu);
  float start = 0;
  // The arena grows under a plan that has been recorded.
  for (const int64_t side : {5, 5, 5, 40, 5, 5, 40, 40, 0, 1}) {
    const Tensor x = ramp({side, side}, ++start);
    const Tensor y = model.run({{"x", x}})[0];
    EXPECT_EQ(y.buffer().location(), Location());
    expect_as_on_cpu(softmaxes(), x, y);
  }
}

TEST_F(SimulatedGpu, ReplaysARepeatedShapeWhereverItsTensorsLie) {
  Request request(Model(softmaxes(), kKept));
  std::vector<Tensor> held;
  for (int run = 0; run < 4; ++run) {
    const Tensor x = ramp({8, 8}, run).to(kGpu);
    request.set_input("x", x);
    simulated::take_counts();
    request.run();
    const simulated::Counts counts = simulated::take_counts();
    EXPECT_EQ(counts.launches, run == 0 ? 5 : 2);
    EXPECT_EQ(counts.recordings, run == 1 ? 1 : 0);
    EXPECT_EQ(counts.replays, run == 0 ? 0 : 1);
    EXPECT_EQ(counts.uploaded + counts.downloaded + counts.copied_within, 0);
    held.insert(held.end(), {x, request.output(0)});
  }
  for (size_t i = 0; i < held.size(); i += 2) expect_as_on_cpu(softmaxes(), held[i], held[i + 1]);
}

TEST_F(SimulatedGpu, DoesNotRecordAFewOfItsOwnKernels) {
  const Model model(from({{"Softmax", {"x"}, {"a"}}, {"Softmax", {"a"}, {"b"}}, {"Softmax", {"b"}, {"y"}}}), kOnGpu);
  for (int run = 0; run < 3; ++run) model.run({{"x", ramp({8, 8})}});
  const simulated::Counts counts = simulated::take_counts();
  EXPECT_EQ(counts.recordings, 0);
  EXPECT_EQ(counts.launches, 3 * 3);
}

TEST_F(SimulatedGpu, TriesOnlyOnceToRecordWhatCannotBe) {
  simulated::set_conditions({.can_record = false});
  const Model model(softmaxes(), kOnGpu);
  for (int run = 0; run < 4; ++run)
    expect_as_on_cpu(softmaxes(), ramp({8, 8}, run), model.run({{"x", ramp({8, 8}, run)}})[0]);
  const simulated::Counts counts = simulated::take_counts();
  EXPECT_EQ(counts.recordings, 1);
  EXPECT_EQ(counts.launches, 4 * 5);
}

TEST_F(SimulatedGpu, CopiesHostTensorsOnceAndThenAllocatesNothing) {
  const Network network = from({{"Neg", {"x"}, {"y"}}});
  const Model model(network, kOnGpu);
  const Tensor x = ramp({700'001});  // It goes up in pieces.
  model.run({{"x", x}});
  simulated::take_counts();
  expect_as_on_cpu(network, x, model.run({{"x", x}})[0]);
  const simulated::Counts counts = simulated::take_counts();
  EXPECT_EQ(counts.uploaded, x.byte_size());
  EXPECT_EQ(counts.downloaded, x.byte_size());
  EXPECT_EQ(counts.allocations, 0);
}

TEST(CudaDevice, TakesTensorsThatAreOffItsAlignment) {
  const Tensor block = ramp({200}).to(kGpu);
  const auto part = [&](size_t first) {
    return Tensor(DType::f32, {8, 8}, Buffer::borrow(block.data() + 4 * first, 256, {}, kGpu));
  };
  Request request(Model(softmaxes(), kOnGpu));
  request.set_input("x", part(1));
  request.set_output("y", part(67));
  request.run();
  expect_as_on_cpu(softmaxes(), part(1), part(67));
  EXPECT_EQ(floats(block)[66], floats(ramp({200}))[66]);
  EXPECT_EQ(floats(block)[131], floats(ramp({200}))[131]);
}

TEST(CudaDevice, DeliversOutputsThatNoKernelWrites) {
  const std::vector<toy::Node> nodes{{"Identity", {"x"}, {"same"}},
                                     {"Shape", {"x"}, {"shape"}},
                                     {"Flatten", {"x"}, {"flat"}},
                                     {"Neg", {"x"}, {"negated"}},
                                     {"Neg", {"x"}, {"once more"}}};
  const Network network =
      toy::network(toy::graph({{"x"}}, nodes, {{"same"}, {"shape", toy::i64}, {"flat"}, {"negated"}, {"once more"}}));
  const Tensor x = ramp({2, 3, 4});
  const std::vector<Tensor> wanted = Model(network).run({{"x", x}});
  for (const ModelOptions& options : {kOnGpu, kKept}) {
    for (const Tensor& given : {x, x.to(kGpu)}) {
      const std::vector<Tensor> got = Model(network, options).run({{"x", given}});
      for (size_t i = 0; i < got.size(); ++i) {
        EXPECT_EQ(got[i].buffer().location(), options.keep_on_device ? kGpu : Location());
        EXPECT_NE(got[i].data(), given.data());
        EXPECT_TRUE(identical(got[i].to({}), wanted[i])) << i;
      }
    }
  }
}

TEST_F(SimulatedGpu, RefusesMemoryThatTheModelCannotReach) {
  const auto refusal = [](const Tensor& x, const ModelOptions& options) {
    return message_of(ErrorCode::invalid_argument, [&] { Model(softmaxes(), options).run({{"x", x}}); });
  };
  const Tensor x = ramp({2, 2}).to(kGpu);
  EXPECT_THAT(refusal(x, {}), HasSubstr("'x' is on cuda:0, but this model runs on the host"));
  EXPECT_THAT(refusal(x, {.device = "cuda:1"}), HasSubstr("'x' is on cuda:0, but this model runs on cuda:1"));
  const Tensor moved = x.to({Location::Kind::cuda, 1});
  expect_as_on_cpu(softmaxes(), x, Model(softmaxes(), {.device = "cuda:1"}).run({{"x", moved}})[0]);
}

TEST_F(SimulatedGpu, FollowsTheDefaultStreamAndItsOwn) {
  Request request(Model(from({{"Neg", {"x"}, {"y"}}}), kOnGpu));
  const Tensor x = ramp({2}).to(kGpu);
  auto* elements = reinterpret_cast<float*>(x.data());
  request.set_input("x", x);
  request.run();
  simulated::enqueue(nullptr, [=] { elements[0] = 5; });
  simulated::enqueue(request.stream(), [=] { elements[1] = 7; });
  request.run();
  EXPECT_THAT(floats(request.output(0)), ElementsAre(-5, -7));
}

TEST(CudaDevice, LeavesToTheCpuWhatItCannotRunAndSaysSo) {
  constexpr auto kDouble = static_cast<toy::Element>(11);
  const std::vector<toy::Node> nodes{
      {"Transpose", {"x"}, {"a"}}, {"Softmax", {"a"}, {"b"}}, {"Gather", {"b", "at"}, {"y"}}};
  const Network network = toy::network(toy::graph({{"x", kDouble}, {"at", toy::i64}}, nodes, {{"y", kDouble}}));
  Request request(Model(network, kOnGpu));
  for (int run = 0; run < 3; ++run) {
    const std::map<std::string, Tensor> inputs{{"x", converted(ramp({4, 3}, run), DType::f64)},
                                               {"at", to_tensor(Sizes{2, 0}, {2})}};
    for (const auto& [name, tensor] : inputs) request.set_input(name, tensor);
    request.run();
    EXPECT_TRUE(identical(request.output(0), Model(network).run(inputs)[0]));
  }
  EXPECT_THAT(steps_on_host(request), ElementsAre("Softmax"));
}

TEST_F(SimulatedGpu, LeavesToTheCpuWhatALibraryTurnsDown) {
  simulated::set_conditions({.libraries_refuse = true});
  const Network network = from({{"MatMul", {"x", "x"}, {"a"}},
                                {"Softmax", {"a"}, {"b"}},
                                {"MatMul", {"b", "x"}, {"c"}},
                                {"Relu", {"c"}, {"y"}}});
  Request request(Model(network, kOnGpu));
  request.set_input("x", ramp({6, 6}));
  request.run();
  expect_as_on_cpu(network, ramp({6, 6}), request.output(0));
  EXPECT_THAT(steps_on_host(request), ElementsAre("MatMul", "MatMul"));
}

TEST(CudaDevice, RunsNodesThatDependOnDataBetweenItsStages) {
  const std::vector<toy::Node> nodes{{"Relu", {"x"}, {"a"}},
                                     {"NonZero", {"a"}, {"places"}},
                                     {"Gather", {"a", "places"}, {"b"}},
                                     {"Reshape", {"b", "shape"}, {"y"}}};
  const Network network = toy::network(toy::graph({{"x"}, {"shape", toy::i64}}, nodes, {{"y"}}));
  Request request(Model(network, kOnGpu));
  for (const Sizes& shape : {Sizes{-1, 1}, Sizes{1, -1}, Sizes{-1, 1}}) {
    const std::map<std::string, Tensor> inputs{{"x", ramp({500}, shape[0])}, {"shape", to_tensor(shape, {2})}};
    for (const auto& [name, tensor] : inputs) request.set_input(name, tensor.to(kGpu));
    request.run();
    EXPECT_TRUE(identical(request.output(0), Model(network).run(inputs)[0]));
  }
  EXPECT_THAT(steps_on_host(request), ElementsAre("NonZero"));
}

TEST(CudaDevice, AnIndexOutOfRangeFailsThatRunAlone) {
  const Network network =
      toy::network(toy::graph({{"x"}, {"at", toy::i64}}, {{"Gather", {"x", "at"}, {"y"}}}, {{"y"}}));
  Request request(Model(network, kOnGpu));
  request.set_input("x", to_tensor(Floats{4, 5, 6}, {3}));
  request.set_input("at", to_tensor(Sizes{3}, {1}));
  EXPECT_THAT(message_of(ErrorCode::invalid_argument, [&] { request.run(); }), HasSubstr("out of range"));
  request.set_input("at", to_tensor(Sizes{-1}, {1}));
  request.run();
  EXPECT_THAT(floats(request.output(0)), ElementsAre(6));
}

TEST_F(SimulatedGpu, ReportsAFailureOfTheGpu) {
  const Model model(softmaxes(), kOnGpu);
  simulated::set_conditions({.kernels_fail = true});
  EXPECT_THAT(message_of(ErrorCode::device, [&] { model.run({{"x", ramp({4, 4})}}); }), HasSubstr("on the GPU failed"));
}

TEST(CudaDevice, ConcurrentRequestsKeepApart) {
  const Model model(softmaxes(), kOnGpu);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      Request request(model);
      for (int run = 0; run < 6; ++run) {
        const Tensor x = ramp({6 + run / 3, 6 + run / 3}, 10 * thread + run);
        request.set_input("x", x);
        request.start();
        request.wait();
        expect_as_on_cpu(softmaxes(), x, request.output(0));
      }
    });
  }
}

// Memory

TEST(CudaDevice, CountsItsMemoryAndTrimsIt) {
  const Model model(softmaxes(), kKept);
  const Tensor x = ramp({64, 64});
  std::vector<Tensor> results = model.run({{"x", x}});
  const Tensor kept = model.run({{"x", x}})[0];
  EXPECT_EQ(model.gpu_memory().cached, 0);
  EXPECT_GE(model.gpu_memory().pinned, x.byte_size());
  results.clear();
  const GpuMemory busy = model.gpu_memory();
  EXPECT_EQ(busy.cached, x.byte_size());
  EXPECT_GE(busy.held, 6 * x.byte_size());

  model.trim();
  const GpuMemory trimmed = model.gpu_memory();
  EXPECT_EQ(trimmed.held, kept.byte_size());
  EXPECT_EQ(trimmed.cached + trimmed.pinned, 0);
  EXPECT_EQ(trimmed.peak, busy.held);
  expect_as_on_cpu(softmaxes(), x, kept);
  EXPECT_EQ(Model(softmaxes()).gpu_memory().peak, 0);
}

TEST_F(SimulatedGpu, ReusesTheMemoryOfResults) {
  const Model model(softmaxes(), kKept);
  Tensor last;
  for (int run = 0; run < 6; ++run) {
    if (run == 3) simulated::take_counts();
    last = model.run({{"x", ramp({8, 8})}})[0];
  }
  EXPECT_EQ(simulated::take_counts().allocations, 0);
}

TEST_F(SimulatedGpu, AResultOutlivesItsModel) {
  const Tensor y = Model(softmaxes(), kKept).run({{"x", ramp({8, 8})}})[0];
  EXPECT_EQ(simulated::memory_in_use(), y.byte_size());
  expect_as_on_cpu(softmaxes(), ramp({8, 8}), y);
}

TEST_F(SimulatedGpu, RunsOutOfMemoryClearlyAndRecovers) {
  constexpr size_t kRoom = 20'000;
  for (const bool is_limited : {true, false}) {
    simulated::set_conditions({.capacity = is_limited ? SIZE_MAX : kRoom});
    Request request(Model(softmaxes(), {.device = "cuda", .gpu_memory_limit = is_limited ? kRoom : 0}));
    for (const int64_t side : {8, 8, 64, 8, 8}) {
      request.set_input("x", ramp({side, side}));
      if (side == 64) {
        EXPECT_THAT(message_of(ErrorCode::out_of_memory, [&] { request.run(); }),
                    HasSubstr(is_limited ? "but its limit is 20000" : "cuda:0 is out of memory"));
        continue;
      }
      request.run();
      expect_as_on_cpu(softmaxes(), ramp({8, 8}), request.output(0));
    }
  }
}

// Frames

Network picture_network() {
  return toy::network(toy::graph({{"x", toy::f32, {{kDynamic, 3, 9, 7}}}}, {{"Neg", {"x"}, {"y"}}}, {{"y"}}));
}

ModelOptions taking_frames(const char* device) { return {.device = device, .preprocess = {{"x", {}}}}; }

Frame noise(PixelFormat format, int width, int height) {
  const Frame frame = Frame::allocate(format, width, height);
  Preprocess().restore(ramp({1, 3, height, width}), frame);
  return frame;
}

/// Bottom-up, so that the pitch is negative.
Frame flipped_on(Location location, const Frame& frame) {
  std::vector<Plane> planes;
  const auto owner = std::make_shared<std::vector<Tensor>>();
  for (size_t plane = 0; plane < frame.planes().size(); ++plane) {
    const int64_t rows = frame.rows(plane);
    const auto pitch = static_cast<int64_t>(frame.row_bytes(plane));
    const Tensor bytes =
        Tensor::borrow(reinterpret_cast<std::uint8_t*>(frame.row(plane, 0)), {rows, pitch}, frame.owner());
    planes.push_back({owner->emplace_back(bytes.to(location)).data() + (rows - 1) * pitch, -pitch});
  }
  return {frame.format(), frame.width(), frame.height(), planes, frame.color(), owner, location};
}

TEST(CudaDevice, ReadsRegionsOfFramesOnEitherSide) {
  const Model on_cpu(picture_network(), taking_frames("cpu"));
  const Model on_gpu(picture_network(), taking_frames("cuda"));
  for (int number = 0; number <= static_cast<int>(PixelFormat::rgba16); ++number) {
    const Frame frame = noise(static_cast<PixelFormat>(number), 61, 37);
    const auto regions = [&](Location location) {
      const Frame flipped = flipped_on(location, frame);
      return std::vector<FrameRegion>{
          frame, {frame, {21, 3, 40, 34}}, {flipped, {33, 5, 7, 9}}, {flipped, {60, 36, 1, 1}}, {frame, {18, 2, 1, 4}}};
    };
    const Floats wanted = floats(on_cpu.run({}, {{"x", regions({})}})[0]);
    for (const Location location : {Location(), kGpu}) {
      EXPECT_THAT(floats(on_gpu.run({}, {{"x", regions(location)}})[0]), Pointwise(FloatNear(1.01F / 255), wanted))
          << to_string(frame.format());
    }
  }
}

TEST_F(SimulatedGpu, UploadsOnlyTheRegionOfAFrameAndNothingOfOneOnTheGpu) {
  const Model model(picture_network(), taking_frames("cuda"));
  const Frame frame = noise(PixelFormat::nv12, 640, 480);
  const auto uploaded = [&](const FrameRegion& source) {
    simulated::take_counts();
    model.run({}, {{"x", {source}}});
    return simulated::take_counts().uploaded;
  };
  uploaded(frame);
  const size_t description = uploaded(flipped_on(kGpu, frame));
  EXPECT_LE(description, 512);
  EXPECT_EQ(uploaded({frame, {320, 200, 32, 20}}), description + 32 * 20 * 3 / 2);
}

TEST(CudaDevice, WhatOnlyTheCpuDoesRefusesAFrameOnTheGpu) {
  const Frame host = noise(PixelFormat::rgb, 7, 9);
  const Frame frame = flipped_on(kGpu, host);
  const Tensor image = ramp({1, 3, 9, 7});
  const std::function<void()> attempts[] = {
      [&] { frame.clone(); },
      [&] { Preprocess()(frame); },
      [&] { Preprocess().restore(image, frame); },
      [&] { Preprocess().restore(image, host, frame); },
      [&] { draw(frame, std::vector<Detection>()); },
      [&] { Model(picture_network(), taking_frames("cpu")).run({}, {{"x", {frame}}}); }};
  for (const auto& attempt : attempts)
    EXPECT_THAT(message_of(ErrorCode::invalid_argument, attempt), HasSubstr("is on cuda:0"));
}

// Custom operators

/// Gives 3x and 4x.
class Multiples final : public Kernel {
 public:
  Multiples(bool has_rule, bool runs_on_gpu, std::vector<void*>& streams)
      : has_rule_(has_rule), runs_on_gpu_(runs_on_gpu), streams_(streams) {}

  bool runs_on_gpu() const override { return runs_on_gpu_; }
  OutputSpecs infer(InputSpecs inputs) const override { return OutputSpecs(has_rule_ ? 2 : 0, *inputs[0]); }

  void run(KernelContext& context) const override {
    const Tensor& x = context.input(0);
    streams_.push_back(context.stream());
    for (const int output : {0, 1, 2}) {  // The node has no third.
      const Tensor y = context.output(output, DType::f32, x.shape());
      EXPECT_EQ(x.buffer().location(), context.stream() != nullptr ? kGpu : Location());
      EXPECT_EQ(y.buffer().location(), x.buffer().location());
      const auto work = [from = reinterpret_cast<float*>(x.data()), to = reinterpret_cast<float*>(y.data()),
                         count = x.elements(), output] {
        for (int64_t i = 0; i < count; ++i) to[i] = (3 + output) * from[i];
      };
      context.stream() != nullptr ? simulated::enqueue(context.stream(), work) : work();
    }
  }

 private:
  bool has_rule_;
  bool runs_on_gpu_;
  std::vector<void*>& streams_;
};

TEST_F(SimulatedGpu, GivesACustomKernelTheStreamIfItAsksAndHostCopiesIfNot) {
  for (const auto& [has_rule, runs_on_gpu] : {std::pair(true, true), {true, false}, {false, true}, {false, false}}) {
    std::vector<void*> streams;
    Operators operators;
    operators.add({"", "Multiples"}, Operators::Factory([&, rule = has_rule, gpu = runs_on_gpu](const NodeInfo&) {
                    return std::make_unique<Multiples>(rule, gpu, streams);
                  }));
    const Network network =
        from({{"Neg", {"x"}, {"a"}}, {"Multiples", {"a"}, {"b", "c"}}, {"Sub", {"b", "c"}, {"y"}}}, operators);
    Request request(Model(network, kOnGpu));
    for (const int64_t size : {3, 500, 500, 500}) {
      const Tensor x = ramp({size}, streams.size());
      request.set_input("x", x);
      simulated::take_counts();
      request.run();
      EXPECT_THAT(floats(request.output(0)), Pointwise(FloatNear(1e-6F), floats(x)));
      if (runs_on_gpu && size == 500) {
        EXPECT_EQ(simulated::take_counts().downloaded, x.byte_size());
      }
    }
    EXPECT_EQ(streams.size(), 4);
    EXPECT_THAT(streams, Each(runs_on_gpu ? request.stream() : nullptr));
    EXPECT_EQ(steps_on_host(request).size(), runs_on_gpu ? 0 : 1);
  }
}

TEST_F(SimulatedGpu, LeavesNoWorkBehindWhenAKernelThrows) {
  struct Thrower final : Kernel {
    explicit Thrower(bool& done) : is_done(done) {}
    bool runs_on_gpu() const override { return true; }
    OutputSpecs infer(InputSpecs inputs) const override { return {*inputs[0]}; }
    void run(KernelContext& context) const override {
      simulated::enqueue(context.stream(), [this] { is_done = true; });
      throw std::runtime_error("no luck");
    }
    bool& is_done;
  };
  bool is_done = false;
  Operators operators;
  operators.add({"", "Throw"}, Operators::Factory([&](const NodeInfo&) { return std::make_unique<Thrower>(is_done); }));
  Request request(Model(from({{"Throw", {"x"}, {"y"}}}, operators), kOnGpu));
  request.set_input("x", ramp({4}));
  EXPECT_THAT(message_of(ErrorCode::invalid_argument, [&] { request.run(); }), HasSubstr("no luck"));
  EXPECT_TRUE(is_done);
}

// Precision

/// The operators with an f16 result.
std::vector<std::string> halved(const Value& y) {
  std::vector<std::string> names;
  const Graph graph = cuda::in_half_precision(Graph({&y, 1}));
  EXPECT_EQ(graph[graph.outputs()[0]].type(), y.type());
  for (const Value& value : graph.values()) {
    if (value.dtype() == DType::f16 && !value.is_constant()) names.emplace_back(name_of(value.op()));
  }
  return names;
}

TEST(HalfPrecision, SpreadsFromProductsAsFarAsItsRangeAllows) {
  const Value x = input(0, {DType::f32, {4, 4}});
  const Value product = matmul(x, weight(ramp({4, 4})));
  EXPECT_THAT(halved(relu(x) + 1), IsEmpty());
  EXPECT_THAT(halved(matmul(relu(product + 1), product)), ElementsAre("Cast", "MatMul", "add", "max", "MatMul"));
  for (const Value& y : {exp(product), product * product, product + 1e-12, product - 1e9, product + x,
                         reduce(ReduceKind::sum, product, {1})}) {
    EXPECT_THAT(halved(y), ElementsAre("Cast", "MatMul"));
  }
}

TEST(CudaDevice, RoundsOnlyAsMuchAsThePrecisionAllows) {
  const Network network = from({{"MatMul", {"x", "x"}, {"a"}}, {"Relu", {"a"}, {"b"}}, {"MatMul", {"b", "x"}, {"y"}}});
  const Tensor x = ramp({32, 32});
  const Floats wanted = floats(Model(network).run({{"x", x}})[0]);
  const auto error_with = [&](Precision precision) {
    const Floats got = floats(Model(network, {.device = "cuda", .precision = precision}).run({{"x", x}})[0]);
    float error = 0;
    for (size_t i = 0; i < got.size(); ++i) error = std::max(error, std::abs(got[i] - wanted[i]));
    return error / std::ranges::max(wanted);
  };
  EXPECT_LT(error_with(Precision::f32), 1e-5);
  EXPECT_LT(error_with(Precision::tf32), 1e-2);
  EXPECT_LT(error_with(Precision::f16), 1e-2);
  EXPECT_GT(error_with(Precision::f16), 1e-5);
}

}  // namespace
}  // namespace tercel
