// The caller's floating-point mode changes no result, traps nothing, and is left as it was.

#include <gmock/gmock.h>

#include <cfenv>
#include <cstring>
#include <thread>

#include "base/elements.h"
#include "base/float_mode.h"
#include "runtime/toy_pictures.h"
#include "tercel/tercel.h"

namespace tercel {
namespace {

std::string bits_of(const Tensor& tensor) { return {reinterpret_cast<const char*>(tensor.data()), tensor.byte_size()}; }

std::string bits_of(std::initializer_list<float> numbers) {
  return {reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(float)};
}

std::string bits_of(const Frame& frame) {
  std::string bits;
  for (int y = 0; y < frame.height(); ++y)
    bits.append(reinterpret_cast<const char*>(frame.row(0, y)), frame.row_bytes(0));
  return bits;
}

/// The rounding, the traps, and whether denormals are kept.
std::tuple<int, int, bool> current_mode() {
  const volatile float tiny = 0x1p-140F;
  return {std::fegetround(), fegetexcept(), std::bit_cast<std::uint32_t>(tiny + tiny) != 0};
}

/// Each of the other modes comes first, so that it is the one that the library's threads are started in.
void expect_the_same_in_every_mode(const std::function<std::string()>& compute) {
  std::vector<std::string> results;
  const auto record = [&] {
    const auto before = current_mode();
    results.push_back(compute());
    EXPECT_EQ(current_mode(), before);
  };
  std::thread([&] {
    for (const int rounding : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST}) {
      std::fesetround(rounding);
      record();
    }
    std::feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    record();
    const FlushDenormals flush;
    record();
  }).join();
  const std::string wanted = compute();
  for (size_t mode = 0; mode < results.size(); ++mode) EXPECT_TRUE(results[mode] == wanted) << "mode " << mode;
}

TEST(FloatMode, ReachesNoThreadOfALoadOrARun) {
  const std::string graph = toy::classifier({1, 3, 96, 96});
  const Tensor x = toy::waves({1, 3, 96, 96});
  expect_the_same_in_every_mode([&] {
    Request request(Model(toy::network(graph), {.threads = 2}));
    request.set_input("x", x);
    request.run();
    const std::string bits = bits_of(request.output(0));
    request.start([](const std::exception_ptr& /*failure*/) { EXPECT_EQ(std::fegetround(), FE_TONEAREST); });
    request.wait();
    return bits + bits_of(request.output(0));
  });
}

TEST(FloatMode, DoesNotReachFoldingOrReferenceKernels) {
  const Tensor awkward = to_tensor<float>({-1, 0, 0x1p-140F, 0.5, 2.5, 100}, {6});
  const std::string graph =
      toy::graph(
          {{"x"}},
          {{"Log", {"w"}, {"folded"}}, {"Exp", {"x"}, {"a"}}, {"Round", {"x"}, {"b"}}, {"Div", {"w", "x"}, {"c"}}},
          {{"folded"}, {"a"}, {"b"}, {"c"}}) +
      toy::weight("w", awkward);
  expect_the_same_in_every_mode([&] {
    std::string bits;
    for (const char* device : {"cpu", "reference"}) {
      for (const Tensor& output : Model(toy::network(graph), {.device = device}).run({{"x", awkward}}))
        bits += bits_of(output);
    }
    return bits;
  });
}

TEST(FloatMode, IsOneOnAllThreadsOfACustomOperator) {
  Operators operators;
  operators.add({.name = "Halve"}, [](KernelContext& context) {
    const std::span x = context.input(0).values<float>();
    const std::span y = context.output(0, DType::f32, context.input(0).shape()).values<float>();
    context.parallel_for(std::ssize(x), [&](int64_t at) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      y[at] = x[at] / 2;
    });
  });
  const Model model(toy::network(toy::graph({{"x"}}, {{"Halve", {"x"}, {"y"}}}, {{"y"}}), operators), {.threads = 2});
  const Tensor y = model.run({{"x", to_tensor(std::vector(64, 0x1p-140F), {64})}})[0];
  EXPECT_THAT(to_vector<float>(y), testing::Each(y.values<float>()[0]));
}

TEST(FloatMode, DoesNotReachPreprocessing) {
  const Frame frame = toy::speckled(41, 29);
  const Preprocess prepare{.width = 26, .height = 22, .fit = Fit::letterbox, .mean = {0.1F, 0.2F, 0.3F}};
  expect_the_same_in_every_mode([&] {
    const Tensor image = prepare(frame);
    const Frame restored = Frame::allocate(PixelFormat::rgb, 26, 22);
    prepare.restore(image, restored);
    EXPECT_THROW(Preprocess{.divisor = NAN}.check(), Error);
    return bits_of(image) + bits_of(restored) + std::to_string(prepare.mapping(frame).height);
  });
}

TEST(FloatMode, DoesNotReachTasksOrDrawing) {
  const Frame frame = toy::speckled(41, 29);
  const std::string graphs[] = {toy::classifier({1, 3, 12, 12}), toy::detector(), toy::filter()};
  expect_the_same_in_every_mode([&] {
    const auto classes = Classifier(toy::network(graphs[0]), {}, {.settings = {{"mean", "0.1,0.2,0.3"}}})(frame);
    const auto found = Detector(toy::network(graphs[1]), {}, {.settings = {{"decoder", "end-to-end"}}})(frame);
    const Frame filtered = Filter(toy::network(graphs[2]), {}, {.preset = "0..1"})(frame);
    draw(filtered, classes, {.scale = 0.7F});
    draw(filtered, found, {.scale = 0.7F});
    const Box& box = found.at(0).box;
    return bits_of({classes[0].score, classes[1].score, box.x0, box.y0, box.x1, box.y1}) + bits_of(filtered);
  });
}

}  // namespace
}  // namespace tercel
