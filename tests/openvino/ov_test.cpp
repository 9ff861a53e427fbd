// The ov_* API, in the numbering of release 2026.4.

#include <gmock/gmock.h>

#include <fstream>
#include <memory>
#include <numeric>
#include <semaphore>
#include <span>
#include <thread>
#include <vector>

#include "ov/ov_c_api.h"

namespace {

using testing::ElementsAre;
using Dims = std::vector<std::int64_t>;

constexpr ov_element_type_e kF16 = 3, kF32 = 4, kU8 = 16;

template <class Handle>
using Owned = std::shared_ptr<Handle>;

/// Calls a function whose last parameter receives a new handle. Null if it fails.
template <class Handle, class Function, class... Arguments>
Owned<Handle> make(void (*free)(Handle*), Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  function(arguments..., &handle);
  return handle != nullptr ? Owned<Handle>(handle, free) : nullptr;
}

/// Empty if the call fails.
template <class Handle>
Dims dims_from(ov_status_e (*get)(const Handle*, ov_shape_t*), const Owned<Handle>& handle) {
  ov_shape_t shape{};
  get(handle.get(), &shape);
  Dims dims(shape.dims, shape.dims + shape.rank);
  for (int twice = 0; twice < 2; ++twice) EXPECT_EQ(ov_shape_free(&shape), 0);
  EXPECT_TRUE(shape.rank == 0 && shape.dims == nullptr);
  return dims;
}

Dims dims_of(const Owned<ov_output_const_port_t>& port) { return dims_from(ov_const_port_get_shape, port); }

std::string name_of(const Owned<ov_output_const_port_t>& port) {
  char* text = nullptr;
  EXPECT_EQ(ov_port_get_any_name(port.get(), &text), 0);
  const std::string name = text;
  ov_free(text);
  return name;
}

ov_element_type_e type_of(const Owned<ov_output_const_port_t>& port) {
  ov_element_type_e type = -1;
  ov_port_get_element_type(port.get(), &type);
  return type;
}

Owned<ov_tensor_t> tensor(ov_element_type_e type, Dims dims) {
  return make(ov_tensor_free, ov_tensor_create, type, ov_shape_t{std::ssize(dims), dims.data()});
}

template <class T>
std::span<T> values(const Owned<ov_tensor_t>& held) {
  void* data = nullptr;
  ov_tensor_data(held.get(), &data);
  const Dims dims = dims_from(ov_tensor_get_shape, held);
  return {static_cast<T*>(data), std::accumulate(dims.begin(), dims.end(), size_t{1}, std::multiplies())};
}

class Ov : public testing::Test {
 protected:
  void SetUp() override { read(TERCEL_MODELS "negate.xml"); }

  void read(const std::string& path) {
    model = make(ov_model_free, ov_core_read_model, core.get(), path.c_str(), nullptr);
    plan = make(ov_preprocess_prepostprocessor_free, ov_preprocess_prepostprocessor_create, model.get());
  }

  /// Reads negate.xml with one change to its text.
  void read_changed(const std::string& from, const std::string& to) {
    std::string xml;
    std::getline(std::ifstream(TERCEL_MODELS "negate.xml"), xml, '\0');
    const std::string path = testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
    std::ofstream(path) << xml.replace(xml.find(from), from.size(), to);
    read(path);
    std::remove(path.c_str());
  }

  auto input() { return make(ov_output_const_port_free, ov_model_const_input, model.get()); }
  auto input(const char* name) {
    return make(ov_output_const_port_free, ov_model_const_input_by_name, model.get(), name);
  }
  auto output() { return make(ov_output_const_port_free, ov_model_const_output_by_index, model.get(), 0); }
  auto output(const char* name) {
    return make(ov_output_const_port_free, ov_model_const_output_by_name, model.get(), name);
  }
  auto input_info() {
    return make(ov_preprocess_input_info_free, ov_preprocess_prepostprocessor_get_input_info, plan.get());
  }
  auto steps() {
    return make(ov_preprocess_preprocess_steps_free, ov_preprocess_input_info_get_preprocess_steps, input_info().get());
  }
  static auto layout(const char* text) { return make(ov_layout_free, ov_layout_create, text); }

  void take(ov_element_type_e type, const char* tensor_layout, const char* model_layout = "") {
    const auto info =
        make(ov_preprocess_input_info_free, ov_preprocess_prepostprocessor_get_input_info_by_name, plan.get(), "x");
    const auto given = make(ov_preprocess_input_tensor_info_free, ov_preprocess_input_info_get_tensor_info, info.get());
    const auto own = make(ov_preprocess_input_model_info_free, ov_preprocess_input_info_get_model_info, info.get());
    ASSERT_EQ(ov_preprocess_input_tensor_info_set_element_type(given.get(), type), 0);
    ASSERT_EQ(ov_preprocess_input_tensor_info_set_layout(given.get(), layout(tensor_layout).get()), 0);
    ASSERT_EQ(ov_preprocess_input_model_info_set_layout(own.get(), layout(model_layout).get()), 0);
  }

  /// The new handle takes the old one's place.
  bool build() {
    const auto built = make(ov_model_free, ov_preprocess_prepostprocessor_build, plan.get());
    if (built) model = built;
    return built != nullptr;
  }

  Owned<ov_infer_request_t> compile() {
    ov_compiled_model_t* compiled = nullptr;
    EXPECT_EQ(ov_core_compile_model(core.get(), model.get(), "CPU", 2, &compiled, "NUM_STREAMS", "2"), 0);
    auto request = make(ov_infer_request_free, ov_compiled_model_create_infer_request, compiled);
    ov_compiled_model_free(compiled);
    return request;
  }

  Owned<ov_tensor_t> result(const Owned<ov_infer_request_t>& request) {
    return make(ov_tensor_free, ov_infer_request_get_tensor_by_const_port, request.get(), output().get());
  }

  /// The output for an input of 0, 1, 2 and so on, in bytes.
  template <class T>
  std::vector<T> run_on_counting() {
    const auto request = compile();
    auto x = tensor(kU8, dims_of(input()));
    EXPECT_EQ(ov_infer_request_set_input_tensor(request.get(), x.get()), 0);
    const std::span bytes = values<std::uint8_t>(x);
    std::iota(bytes.begin(), bytes.end(), 0);
    x.reset();
    EXPECT_EQ(ov_infer_request_infer(request.get()), 0);
    const std::span y = values<T>(result(request));
    return {y.begin(), y.end()};
  }

  Owned<ov_core_t> core = make(ov_core_free, ov_core_create);
  Owned<ov_model_t> model;
  Owned<ov_preprocess_prepostprocessor_t> plan;
};

TEST_F(Ov, Version) {
  ov_version_t version{};
  ASSERT_EQ(ov_get_openvino_version(&version), 0);
  EXPECT_THAT(version.buildNumber, testing::StartsWith("2026.4.0-Tercel-"));
  ov_version_free(&version);
}

TEST_F(Ov, StatusCodes) {
  ov_model_t* other = nullptr;
  ov_output_const_port_t* port = nullptr;
  ov_compiled_model_t* compiled = nullptr;
  EXPECT_EQ(ov_core_read_model(core.get(), nullptr, nullptr, &other), -14);
  EXPECT_EQ(ov_core_read_model(core.get(), "missing.xml", nullptr, &other), -1);
  EXPECT_EQ(ov_model_const_output_by_index(model.get(), 1, &port), -17);
  EXPECT_EQ(ov_model_const_output_by_name(model.get(), "z", &port), -1);
  EXPECT_EQ(ov_core_compile_model(core.get(), model.get(), "NPU", 0, &compiled), -1);
  EXPECT_EQ(ov_core_compile_model(core.get(), model.get(), "CPU", 2, &compiled, "SPEED", "HIGH"), -1);
  EXPECT_EQ(ov_core_compile_model(core.get(), model.get(), "CPU", 1, &compiled, "NUM_STREAMS"), -14);
  EXPECT_TRUE(other == nullptr && port == nullptr && compiled == nullptr);

  const auto request = compile();
  EXPECT_EQ(ov_infer_request_set_input_tensor(request.get(), tensor(kU8, {1, 3, 2, 2}).get()), -1);
  EXPECT_EQ(ov_infer_request_set_input_tensor(request.get(), tensor(kF32, {1, 2, 2, 3}).get()), -1);
  EXPECT_FALSE(tensor(99, {1}) || tensor(kF32, {-1}) || tensor(kF32, Dims(13, 1)));
  EXPECT_FALSE(layout("NCHH") || layout("N C") || layout("N...C..."));
}

TEST_F(Ov, Names) {
  size_t count = 0;
  EXPECT_EQ(ov_model_outputs_size(model.get(), &count), 0);
  EXPECT_EQ(count, 1);
  EXPECT_TRUE(input("x") && input("image") && output("y"));
  EXPECT_FALSE(input("data") || output("out") || input("y"));
  EXPECT_EQ(name_of(input()), "image");
  read_changed(R"(version="11")", R"(version="10")");
  EXPECT_TRUE(input("x") && input("data") && output("y") && output("out"));
  read(TERCEL_MODELS "square.xml");
  EXPECT_EQ(name_of(output()), "out");
  EXPECT_TRUE(output("out"));
}

TEST_F(Ov, PortsAreInTheFilesOrder) {
  read_changed("</layers>\n  <edges>", R"(
    <layer id="3" name="more" type="Parameter" version="opset1">
      <data shape="5" element_type="f32"/><output><port id="0" names="a"/></output>
    </layer>
    <layer id="4" name="last" type="Result" version="opset1"><input><port id="0"/></input></layer>
    </layers><edges><edge from-layer="3" from-port="0" to-layer="4" to-port="0"/>)");
  EXPECT_EQ(name_of(output()), "y");
  EXPECT_EQ(name_of(make(ov_output_const_port_free, ov_model_const_output_by_index, model.get(), 1)), "a");
  EXPECT_THAT(dims_of(input("a")), ElementsAre(5));
  // These three are for a model with one input.
  EXPECT_FALSE(input() || input_info());
  EXPECT_EQ(ov_infer_request_set_input_tensor(compile().get(), tensor(kF32, {1, 3, 2, 2}).get()), -1);
}

TEST_F(Ov, TypesAreTheModelsOwn) {
  read_changed("f32", "f16");
  EXPECT_EQ(type_of(input()), kF16);
  EXPECT_EQ(type_of(output()), kF16);
}

TEST_F(Ov, PortsFollowAReshape) {
  read(TERCEL_MODELS "square.xml");
  const auto port = output();
  EXPECT_THAT(dims_of(port), ElementsAre());
  const auto reshape = [&](Dims dims) {
    ov_partial_shape_t first{}, second{};
    EXPECT_EQ(ov_shape_to_partial_shape({std::ssize(dims), dims.data()}, &first), 0);
    EXPECT_EQ(ov_partial_shape_create(first.rank.min, first.dims, &second), 0);
    const ov_status_e status = ov_model_reshape_single_input(model.get(), second);
    for (ov_partial_shape_t* shape : {&first, &second}) ov_partial_shape_free(shape);
    return status;
  };
  EXPECT_EQ(reshape({5, 5}), 0);
  EXPECT_EQ(reshape({5, 4}), -1);
  EXPECT_THAT(dims_of(port), ElementsAre(5, 5));
}

TEST_F(Ov, DynamicShapesRun) {
  read(TERCEL_MODELS "square.xml");
  const auto request = compile();
  for (const int side : {3, 2}) {
    const auto x = tensor(kF32, {side, side});
    std::ranges::fill(values<float>(x), 2);
    ASSERT_EQ(ov_infer_request_set_input_tensor(request.get(), x.get()), 0);
    ASSERT_EQ(ov_infer_request_infer(request.get()), 0);
    EXPECT_THAT(values<float>(result(request)), testing::ElementsAreArray(std::vector(side * side, 4.0F * side)));
  }
}

TEST_F(Ov, BuildingPermutesTheInputInPlace) {
  const auto old_model = model;
  const auto old_port = input();
  take(kU8, "NHWC");
  ASSERT_TRUE(build());
  EXPECT_THAT(dims_of(old_port), ElementsAre(1, 3, 2, 2));
  EXPECT_THAT(run_on_counting<float>(), ElementsAre(0, -3, -6, -9, -1, -4, -7, -10, -2, -5, -8, -11));
  model = old_model;
  EXPECT_THAT(dims_of(input("x")), ElementsAre(1, 2, 2, 3));
  EXPECT_EQ(type_of(input()), kU8);
}

TEST_F(Ov, WhichLayoutTheModelHas) {
  const auto built = [&](const char* tensor_layout, const char* model_layout) {
    read_changed(R"(name="layout")", R"(name="other")");
    take(kU8, tensor_layout, model_layout);
    return build() ? dims_of(input()) : Dims();
  };
  EXPECT_THAT(built("NHWC", ""), ElementsAre(1, 3, 2, 2));
  EXPECT_THAT(built("nhwc", "[N, C, H, W]"), ElementsAre(1, 2, 2, 3));
  EXPECT_THAT(built("...C", "?C??"), ElementsAre(1, 2, 2, 3));
  EXPECT_THAT(built("NHWC", "NCH"), ElementsAre());
  EXPECT_THAT(built("NHWC", "NCDW"), ElementsAre());
}

TEST_F(Ov, StepsRunInOrder) {
  take(kU8, "NCHW");
  ASSERT_EQ(ov_preprocess_preprocess_steps_convert_element_type(steps().get(), kF32), 0);
  ASSERT_EQ(ov_preprocess_preprocess_steps_mean(steps().get(), 1), 0);
  ASSERT_EQ(ov_preprocess_preprocess_steps_scale(steps().get(), 4), 0);
  ASSERT_EQ(ov_preprocess_preprocess_steps_mean(steps().get(), 10), 0);
  ASSERT_TRUE(build());
  EXPECT_EQ(run_on_counting<float>()[9], 8);

  SetUp();
  take(kU8, "NCHW");
  ASSERT_EQ(ov_preprocess_preprocess_steps_mean(steps().get(), 1), 0);
  EXPECT_FALSE(build());
}

TEST_F(Ov, AnOutputCastTruncatesAndWraps) {
  take(kU8, "NCHW");
  ov_preprocess_preprocess_steps_convert_element_type(steps().get(), kF32);
  ov_preprocess_preprocess_steps_scale(steps().get(), -1 / 37.6F);
  for (const auto& info :
       {make(ov_preprocess_output_info_free, ov_preprocess_prepostprocessor_get_output_info_by_name, plan.get(), "y"),
        make(ov_preprocess_output_info_free, ov_preprocess_prepostprocessor_get_output_info_by_index, plan.get(), 0)}) {
    const auto own = make(ov_preprocess_output_tensor_info_free, ov_preprocess_output_info_get_tensor_info, info.get());
    ASSERT_EQ(ov_preprocess_output_set_element_type(own.get(), kU8), 0);
  }
  ASSERT_TRUE(build());
  const std::vector y = run_on_counting<std::uint8_t>();
  EXPECT_EQ(y[1], 37);
  EXPECT_EQ(y[8], 44);
}

using OvThreads = Ov;

TEST_F(OvThreads, TheCallbackIsReadWhenARunEnds) {
  std::thread::id caller;
  ov_callback_t callback{};
  auto request = compile();
  ASSERT_EQ(ov_infer_request_set_callback(request.get(), &callback), 0);
  callback = {[](void* id) { *static_cast<std::thread::id*>(id) = std::this_thread::get_id(); }, &caller};
  ASSERT_EQ(ov_infer_request_infer(request.get()), 0);
  EXPECT_EQ(caller, std::thread::id());
  ASSERT_EQ(ov_infer_request_start_async(request.get()), 0);
  request.reset();
  EXPECT_THAT(caller, testing::Not(testing::AnyOf(std::thread::id(), std::this_thread::get_id())));
}

/// As FFmpeg does it: a new tensor for each frame, no wait, and a request is refilled before its callback returns.
TEST_F(OvThreads, RequestsAreHandedBackBeforeTheirCallbacksReturn) {
  constexpr int kRounds = 100;
  struct Client {
    Owned<ov_output_const_port_t> port;
    std::binary_semaphore idle{1};
    float sum = 0;
    ov_infer_request_t* request = nullptr;
  } client{output()};
  const auto done = [](void* argument) {
    Client& self = *static_cast<Client*>(argument);
    const std::span y =
        values<float>(make(ov_tensor_free, ov_infer_request_get_tensor_by_const_port, self.request, self.port.get()));
    self.sum += type_of(self.port) == kF32 ? y[0] : 0;
    self.idle.release();
  };
  const ov_callback_t callback{done, &client};
  auto request = compile();
  client.request = request.get();
  for (int round = 1; round <= kRounds; ++round) {
    const auto x = tensor(kF32, dims_of(input()));
    client.idle.acquire();
    ASSERT_EQ(ov_infer_request_set_input_tensor(request.get(), x.get()), 0);
    std::ranges::fill(values<float>(x), round);
    ASSERT_EQ(ov_infer_request_set_callback(request.get(), &callback), 0);
    if (round == kRounds) ov_infer_request_infer(request.get());
    ASSERT_EQ(ov_infer_request_start_async(request.get()), 0);
  }
  request.reset();
  EXPECT_EQ(client.sum, -kRounds * (kRounds + 1) / 2);
}

}  // namespace
