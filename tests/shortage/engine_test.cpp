// Whichever allocation fails, the caller hears of it or gets the right result, and everything goes on working.

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <thread>

#include "runtime/toy_pictures.h"
#include "shortage.h"
#include "tercel/tercel.h"

namespace tercel {
namespace {

using Inputs = std::map<std::string, Tensor>;

bool same(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && std::equal(a.data(), a.data() + a.byte_size(), b.data(), b.data() + b.byte_size());
}

bool same(const std::vector<Prediction>& a, const std::vector<Prediction>& b) {
  return std::ranges::equal(a, b, {}, &Prediction::score, &Prediction::score);
}

/// Loads and runs a model. Its output's port must not depend on which trial lowerings found memory.
void try_loading(const std::function<Network()>& read, const Inputs& inputs) {
  const Model sound(read());
  const Tensor wanted = sound.run(inputs)[0];
  for_each_shortage([&](Shortage& shortage) {
    std::optional<Model> model;
    if (!shortage.during([&] { model.emplace(read()); })) return;
    EXPECT_EQ(describe(model->outputs()[0]), describe(sound.outputs()[0]));
    EXPECT_TRUE(same(model->run(inputs)[0], wanted));
  });
}

/// Plans and runs a model for the first time, and again once there is memory.
void try_running(const Network& network, const Inputs& inputs, const ModelOptions& options = {}) {
  const Tensor wanted = Model(network, options).run(inputs)[0];
  for_each_shortage([&](Shortage& shortage) {
    const Model model(network, options);
    Tensor got;
    EXPECT_TRUE(!shortage.during([&] { got = model.run(inputs)[0]; }) || same(got, wanted));
    EXPECT_TRUE(same(model.run(inputs)[0], wanted));
  });
}

/// A folder that is removed with what is in it.
struct Folder {
  Folder() { create_directory(path); }
  ~Folder() { remove_all(path); }

  std::filesystem::path path = testing::TempDir() + "tercel-shortage-" + std::to_string(getpid());
};

TEST(Shortage, LoadingOnnx) {
  for (const int64_t side : {int64_t{12}, kDynamic}) {
    const std::string graph = toy::classifier({1, 3, side, side});
    const std::string bytes = toy::model(graph);
    try_loading([&] { return Network::from_memory(std::as_bytes(std::span(bytes))); },
                {{"x", toy::waves({1, 3, 12, 12})}});
  }
}

TEST(Shortage, LoadingIr) {
  const std::string_view xml = R"(<net name="toy" version="11"><layers>
    <layer id="0" name="x" type="Parameter" version="opset1"><data shape="?,4" element_type="f32"/>
      <output><port id="0" precision="FP32" names="x"/></output></layer>
    <layer id="1" name="w" type="Const" version="opset1"><data shape="4,5" element_type="f32" offset="0" size="80"/>
      <output><port id="0" precision="FP32"/></output></layer>
    <layer id="2" name="y" type="MatMul" version="opset1"><data transpose_a="false" transpose_b="false"/>
      <input><port id="0"/><port id="1"/></input><output><port id="2" precision="FP32" names="y"/></output></layer>
    <layer id="3" name="result" type="Result" version="opset1"><input><port id="0"/></input></layer>
    </layers><edges><edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
    <edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
    <edge from-layer="2" from-port="2" to-layer="3" to-port="0"/></edges></net>)";
  const Tensor weights = toy::waves({4, 5});
  try_loading([&] { return Network::from_ir(std::as_bytes(std::span(xml)), {weights.data(), weights.byte_size()}); },
              {{"x", toy::waves({3, 4})}});
}

TEST(Shortage, LoadingAndFreeingADeepGraph) {
  std::vector<toy::Node> nodes(250);
  for (int node = 0; node < 250; ++node) nodes[node] = {"Sin", {std::to_string(node)}, {std::to_string(node + 1)}};
  const std::string bytes = toy::model(toy::graph({{"0", toy::f32, {{4}}}}, nodes, {{"250"}}));
  try_loading([&] { return Network::from_memory(std::as_bytes(std::span(bytes))); }, {{"0", toy::waves({4})}});
}

TEST(Shortage, ChangingAndSavingANetwork) {
  const Folder folder;
  const Network original = toy::network(toy::classifier({1, 3, 12, 12}));
  for_each_shortage([&](Shortage& shortage) {
    Network network = original;
    original.save(folder.path / "net");
    const bool saved = shortage.during([&] {
      network.reshape({{"x", {2, 3, 12, 12}}});
      network.save(folder.path / "net");
    });
    EXPECT_EQ((*network.inputs()[0].shape)[0], (*network.outputs()[0].shape)[0]);
    EXPECT_EQ((*Network::from_file(folder.path / "net").outputs()[0].shape)[0], saved ? 2 : 1);
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path), {}), 1);
  });
}

TEST(Shortage, PlanningAndRunning) {
  const Network network = toy::network(toy::classifier({1, 3, kDynamic, kDynamic}));
  try_running(network, {{"x", toy::waves({1, 3, 64, 64})}}, {.threads = 2});
  try_running(network, {{"x", toy::waves({1, 3, 6, 6})}}, {.device = "reference"});
}

TEST(Shortage, FailingToPlanAgainAndAgainKeepsNothing) {
  const Model model(toy::network(toy::classifier({1, 3, kDynamic, kDynamic})), {.threads = 1});
  const Inputs inputs{{"x", toy::waves({1, 3, 12, 12})}};
  const auto fails_at = [&](int64_t allocation) {
    bool ran = false;
    std::thread([&] { ran = Shortage(allocation, false).during([&] { model.run(inputs); }); }).join();
    return !ran;
  };
  constexpr int64_t kBookkeeping = 40;  // Entries for the packed weights, and in the end the plan itself.
  const int64_t before = blocks_in_use();
  int64_t allocation = 0;
  while (blocks_in_use() < before + kBookkeeping && fails_at(allocation)) ++allocation;
  // Only a plan takes that many blocks, and with it a run needs few more.
  EXPECT_FALSE(fails_at(allocation));
  EXPECT_GT(allocation, 100);
}

TEST(Shortage, RunningALoop) {
  const std::string body =
      toy::graph({{"turn", toy::i64}, {"go", toy::boolean}, {"a"}}, {{"Add", {"a", "a"}, {"b"}}, {"Neg", {"b"}, {"c"}}},
                 {{"go", toy::boolean}, {"b"}, {"c"}});
  const Network loop =
      toy::network(toy::graph({{"n", toy::i64}, {"x"}}, {{"Loop", {"n", "", "x"}, {"last", "all"}, body}}, {{"all"}}));
  // With no turn at all, the shape of the result comes from a trial lowering.
  for (int64_t turns : {0, 3}) try_running(loop, {{"n", Tensor::borrow(&turns, {})}, {"x", toy::waves({5})}});
}

TEST(Shortage, RunningACustomOperator) {
  Operators operators;
  operators.add({.name = "Copy"}, [](KernelContext& context) {
    const Tensor copy = context.input(0).clone();
    std::memcpy(context.output(0, copy.dtype(), copy.shape()).data(), copy.data(), copy.byte_size());
  });
  const std::string graph = toy::graph({{"x"}}, {{"Copy", {"x"}, {"a"}}, {"Neg", {"a"}, {"y"}}}, {{"y"}});
  try_running(toy::network(graph, operators), {{"x", toy::waves({5})}});
}

TEST(Shortage, StartingARequest) {
  const Network network = toy::network(toy::classifier({1, 3, 12, 12}));
  const Model model(network);
  const Tensor x = toy::waves({1, 3, 12, 12});
  const Tensor wanted = model.run({{"x", x}})[0];
  for_each_shortage([&](Shortage& shortage) {
    std::optional<Request> request;
    int starts = 0;
    int callbacks = 0;
    shortage.during([&] {
      request.emplace(model).set_input("x", x);
      // Enough times for any queue to have to grow.
      for (int time = 0; time < 40; ++time) {
        request->start([&](const std::exception_ptr& /*failure*/) { ++callbacks; });
        ++starts;
        request->wait();
      }
      Request dropped(model);
      dropped.start();
    });
    EXPECT_EQ(callbacks, starts);
    if (!request) return;
    request->set_input("x", x);
    request->start();
    request->wait();
    EXPECT_TRUE(same(request->output(0), wanted));
  });
}

TEST(Shortage, Classifying) {
  const Folder folder;
  std::ofstream(folder.path / "net.onnx") << toy::model(toy::classifier({kDynamic, 3, 12, 12}));
  std::ofstream(folder.path / "labels.txt") << "a label of some length\nb\nc\nd\ne\nf\ng\nh\n";
  const TaskOptions options{.settings = {{"labels", folder.path / "labels.txt"}, {"mean", "0.4,0.5,0.6"}}};
  const Frame frame = toy::speckled(40, 30);
  const std::vector<Prediction> wanted = Classifier(folder.path / "net.onnx", options)(frame);
  for_each_shortage([&](Shortage& shortage) {
    std::optional<Classifier> classify;
    std::vector<Prediction> got;
    EXPECT_TRUE(!shortage.during([&] { got = classify.emplace(folder.path / "net.onnx", options)(frame); }) ||
                same(got, wanted));
    EXPECT_TRUE(!classify || same((*classify)(frame), wanted));
  });
}

TEST(Shortage, DetectingAndDrawing) {
  const Network network = toy::network(toy::detector());
  const TaskOptions options{.settings = {{"decoder", "end-to-end"}}};
  const Frame frame = toy::speckled(40, 30);
  const Detector detect(network, {}, options);
  ASSERT_EQ(detect(frame).size(), 2);
  for_each_shortage([&](Shortage& shortage) {
    const Frame canvas = frame.clone();
    std::optional<Detector> made;
    size_t found = 0;
    const auto annotate = [&] {
      const std::vector<Detection> detections = made.emplace(network, "", options)(frame);
      draw(canvas, detections);
      found = detections.size();
    };
    EXPECT_TRUE(!shortage.during(annotate) || found == 2);
    EXPECT_TRUE(!made || (*made)(frame).size() == 2);
  });
}

TEST(Shortage, Filtering) {
  const Network network = toy::network(toy::filter());
  const Frame frame = toy::speckled(40, 30);
  const Preprocess as_it_is;
  const TaskOptions options{.preset = "0..1"};
  const Tensor wanted = as_it_is(Filter(network, {}, options)(frame));
  for_each_shortage([&](Shortage& shortage) {
    std::optional<Filter> filter;
    Frame got;
    EXPECT_TRUE(!shortage.during([&] { got = filter.emplace(network, "", options)(frame); }) ||
                same(as_it_is(got), wanted));
    EXPECT_TRUE(!filter || same(as_it_is((*filter)(frame)), wanted));
  });
}

TEST(Shortage, APipelineGivesBackEveryFrameThatItTook) {
  constexpr int kFrames = 6;
  const Classifier classify(toy::network(toy::classifier({kDynamic, 3, 12, 12})), {}, {.preset = "imagenet"});
  const Frame frame = toy::speckled(40, 30);
  // How frames fall into batches varies, and each size of batch has its own plan.
  std::vector<std::vector<Prediction>> wanted = classify(std::vector<FrameRegion>(2, frame));
  wanted.push_back(classify(frame));
  for_each_shortage([&](Shortage& shortage) {
    std::optional<Pipeline<std::vector<Prediction>>> pipeline;
    int taken = 0;
    shortage.during([&] {
      pipeline.emplace(classify, PipelineOptions{.workers = 2, .batch = 2});
      for (; taken < kFrames; ++taken) pipeline->submit(frame, taken, taken % 2);
      pipeline->flush();
    });
    if (!pipeline) return;
    pipeline->flush();
    pipeline->submit(frame, taken, taken % 2);
    pipeline->close();
    int given = 0;
    for (; const auto output = pipeline->next(); ++given) {
      EXPECT_EQ(output->index, output->tag / 2);
      if (output->failure && output->tag < taken) {
        expect_out_of_memory(output->failure);
      } else {
        EXPECT_TRUE(std::ranges::any_of(wanted, [&](const auto& each) { return same(output->value(), each); }));
      }
    }
    EXPECT_EQ(given, taken + 1);
  });
}

}  // namespace
}  // namespace tercel
