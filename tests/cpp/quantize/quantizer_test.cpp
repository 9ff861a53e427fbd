// The quantiser through its C++ interface. tests/python/quantize has the many kinds of model.

#include "tercel/quantizer.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "runtime/toy_network.h"
#include "tercel/error.h"

namespace tercel {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Quantizing : public testing::Test {
 protected:
  Quantizing() {
    create_directory(folder_);
    const std::vector<toy::Node> nodes{{"Conv", {"x", "first"}, {"a"}},  {"Relu", {"a"}, {"b"}},
                                       {"Conv", {"b", "second"}, {"c"}}, {"Add", {"c", "b"}, {"d"}},
                                       {"Conv", {"d", "second"}, {"e"}}, {"Flatten", {"e"}, {"f"}},
                                       {"MatMul", {"f", "last"}, {"y"}}};
    std::ofstream(original_) << toy::model(toy::graph({{"x", toy::f32, {{1, 3, 10, 10}}}}, nodes, {{"y"}}) +
                                           toy::weight("first", noise({16, 3, 3, 3}, 0.2F)) +
                                           toy::weight("second", noise({16, 16, 1, 1}, 0.25F)) +
                                           toy::weight("last", noise({1024, 20}, 0.1F)));
  }
  ~Quantizing() override { remove_all(folder_); }

  Tensor noise(const Shape& shape, float deviation = 1) {
    Tensor tensor(DType::f32, shape);
    for (float& number : tensor.values<float>()) number = std::normal_distribution<float>(0, deviation)(random_);
    return tensor;
  }

  Frame picture() {
    Frame frame = Frame::allocate(PixelFormat::rgb, 10, 10);
    std::generate_n(frame.row(0, 0), 300, [&] { return static_cast<std::byte>(random_()); });
    return frame;
  }

  std::mt19937 random_;
  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / ("quantizing-" + std::to_string(getpid()));
  std::filesystem::path original_ = folder_ / "float.onnx";
  std::filesystem::path output_ = folder_ / "int8.onnx";
};

TEST_F(Quantizing, ArraysGiveNearlyTheSameOutputs) {
  Quantizer quantizer(original_, output_);
  for (int sample = 0; sample < 60; ++sample) quantizer.add({{"x", noise({1, 3, 10, 10})}});
  EXPECT_FALSE(exists(output_));
  const QuantizerReport report = quantizer.finish();
  EXPECT_THAT(report.integer_layers, testing::ElementsAre("a", "c", "e", "y"));
  EXPECT_EQ(report.bytes_after, file_size(output_));

  const std::map<std::string, Tensor> inputs{{"x", noise({1, 3, 10, 10})}};
  const Tensor expected = Model(original_).run(inputs)[0];
  const Tensor actual = Model(output_).run(inputs)[0];
  const float largest = std::ranges::max(expected.values<float>());
  EXPECT_THAT(std::vector(actual.values<float>().begin(), actual.values<float>().end()),
              testing::Pointwise(testing::FloatNear(0.1F * largest),
                                 std::vector(expected.values<float>().begin(), expected.values<float>().end())));
}

TEST_F(Quantizing, ATightBoundLeavesLayersInFloat) {
  Quantizer quantizer(original_, output_, {.max_loss = 0.07});
  for (int sample = 0; sample < 60; ++sample) quantizer.add({{"x", noise({1, 3, 10, 10})}});
  const QuantizerReport report = quantizer.finish();
  EXPECT_LE(report.loss, 0.07);
  EXPECT_THAT(report.sensitive_layers, testing::Not(testing::IsEmpty()));
}

TEST_F(Quantizing, ARefusedSampleChangesNothing) {
  Quantizer quantizer(original_, output_, {.recipe = {.preset = "-1..1"}, .max_loss = 10});
  EXPECT_THROW(quantizer.add({{"x", noise({1, 3, 4, 4})}}), Error);
  for (int sample = 0; sample < 18; ++sample) {
    EXPECT_THROW(quantizer.add(FrameRegion(picture(), {8, 8, 8, 8})), Error);
    quantizer.add(picture());
  }
  const QuantizerReport report = quantizer.finish();
  EXPECT_EQ(report.answers, Answers::classes);
  EXPECT_EQ(report.calibrated + report.checked, 18);
  EXPECT_THAT([&] { quantizer.add(picture()); }, ThrowsMessage<Error>(HasSubstr("has finished")));
}

TEST_F(Quantizing, TooFewSamplesWriteNothing) {
  Quantizer quantizer(original_, output_);
  EXPECT_THAT([&] { quantizer.finish(); }, ThrowsMessage<Error>(HasSubstr("got 0 different pictures")));
  EXPECT_FALSE(exists(output_));
}

}  // namespace
}  // namespace tercel
