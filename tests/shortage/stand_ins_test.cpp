// A client of each C API, which runs short of memory, and frees its handles in every order while a request runs.

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <semaphore>

#include "c_api/ie_c_api.h"
#include "openvino/ov/ov_c_api.h"
#include "runtime/toy_network.h"
#include "shortage.h"

extern "C" void* const* OrtGetApiBase();  // NOLINT(readability-identifier-naming)

namespace tercel {
namespace {

constexpr const char* kNegate = TERCEL_MODELS "negate.xml";

/// The places in ONNX Runtime's table of functions.
enum class Slot {
#define STATUS(name) name,
#define PLAIN(name) name,
#include "onnxruntime/slots.inc"
};

/// Throws a C call's failure, which must be for want of memory.
[[noreturn]] void give_up(std::string_view why) {
  EXPECT_TRUE(why.ends_with("bad_alloc") || why.ends_with("memory") || why.ends_with("bytes")) << why;
  throw std::bad_alloc();
}

/// A client's `start` makes its handles, runs once, and starts a run that calls back.
class Client {
 public:
  void wait() {
    if (std::exchange(started_, false)) called_back_.acquire();
  }

 protected:
  static void call_back(void* self) { static_cast<Client*>(self)->called_back_.release(); }

  static void check(int status) {
    if (status != 0) give_up(tercel_last_error());
  }

  bool started_ = false;

 private:
  std::binary_semaphore called_back_{0};
};

class OvClient : public Client {
 public:
  static constexpr int kHandles = 6;

  void start() {
    check(ov_core_create(&core_));
    check(ov_core_read_model(core_, kNegate, nullptr, &model_));
    check(ov_model_const_input(model_, &port_));
    check(ov_core_compile_model(core_, model_, "CPU", 0, &compiled_));
    check(ov_compiled_model_create_infer_request(compiled_, &request_));
    check(ov_infer_request_get_tensor_by_const_port(request_, port_, &tensor_));
    check(ov_infer_request_infer(request_));
    check(ov_infer_request_set_callback(request_, &callback_));
    check(ov_infer_request_start_async(request_));
    started_ = true;
  }

  void free(int handle) {
    if (handle == 0) ov_core_free(core_);
    if (handle == 1) ov_model_free(model_);
    if (handle == 2) ov_output_const_port_free(port_);
    if (handle == 3) ov_compiled_model_free(compiled_);
    if (handle == 4) ov_infer_request_free(request_);
    if (handle == 5) ov_tensor_free(tensor_);
  }

 private:
  ov_core_t* core_ = nullptr;
  ov_model_t* model_ = nullptr;
  ov_output_const_port_t* port_ = nullptr;
  ov_compiled_model_t* compiled_ = nullptr;
  ov_infer_request_t* request_ = nullptr;
  ov_tensor_t* tensor_ = nullptr;
  ov_callback_t callback_{call_back, this};
};

class IeClient : public Client {
 public:
  static constexpr int kHandles = 5;

  void start() {
    check(ie_core_create("", &core_));
    check(ie_core_read_network(core_, kNegate, nullptr, &network_));
    check(ie_network_get_input_name(network_, 0, &name_));
    EXPECT_STREQ(name_, "data");
    check(ie_core_load_network(core_, network_, "CPU", &config_, &executable_));
    check(ie_exec_network_create_infer_request(executable_, &request_));
    check(ie_infer_request_get_blob(request_, name_, &blob_));
    check(ie_infer_request_infer(request_));
    check(ie_infer_set_completion_callback(request_, &callback_));
    check(ie_infer_request_infer_async(request_));
    started_ = true;
  }

  void free(int handle) {
    if (handle == 0) ie_core_free(&core_);
    if (handle == 1) ie_network_free(&network_);
    if (handle == 2) ie_exec_network_free(&executable_);
    if (handle == 3) ie_infer_request_free(&request_);
    if (handle == 4) ie_blob_free(&blob_);
    ie_network_name_free(&name_);
  }

 private:
  ie_core_t* core_ = nullptr;
  ie_network_t* network_ = nullptr;
  char* name_ = nullptr;
  ie_executable_network_t* executable_ = nullptr;
  ie_infer_request_t* request_ = nullptr;
  ie_blob_t* blob_ = nullptr;
  ie_config_t config_{};
  ie_complete_call_back_t callback_{call_back, this};
};

class OrtClient : public Client {
 public:
  static constexpr int kHandles = 6;

  ~OrtClient() {
    for (void* output : outputs_) call(Slot::ReleaseValue, output);
  }

  void start() {
    using enum Slot;
    static const char* const kNames[] = {"x", "y"};
    constexpr size_t kOne = 1;
    constexpr int64_t kSize = 4;
    void* allocator = nullptr;
    must(CreateEnv, 2, "test", &env_);
    must(CreateSessionOptions, &options_);
    must(CreateSessionFromArray, env_, model_.data(), model_.size(), options_, &session_);
    must(CreateRunOptions, &run_options_);
    must(GetAllocatorWithDefaultOptions, &allocator);
    must(CreateTensorAsOrtValue, allocator, &kSize, kOne, 1, &input_);
    must(CreateIoBinding, session_, &binding_);
    must(BindInput, binding_, "x", input_);
    must(Run, session_, run_options_, &kNames[0], &input_, kOne, &kNames[1], kOne, &outputs_[0]);
    const auto done = +[](void* self, void** /*outputs*/, size_t /*count*/, void* status) {
      call(ReleaseStatus, status);
      call_back(self);
    };
    must(RunAsync, session_, run_options_, &kNames[0], &input_, kOne, &kNames[1], kOne, &outputs_[1], done, this);
    started_ = true;
  }

  void free(int handle) {
    using enum Slot;
    if (handle == 0) call(ReleaseEnv, env_);
    if (handle == 1) call(ReleaseSessionOptions, options_);
    if (handle == 2) call(ReleaseSession, session_);
    if (handle == 3) call(ReleaseRunOptions, run_options_);
    if (handle == 4) call(ReleaseValue, input_);
    if (handle == 5) call(ReleaseIoBinding, binding_);
  }

 private:
  template <class Result = void, class... Args>
  static Result call(Slot slot, Args... arguments) {
    void* const* table = reinterpret_cast<void* const* (*)(uint32_t)>(OrtGetApiBase()[0])(1);
    return reinterpret_cast<Result (*)(Args...)>(table[static_cast<int>(slot)])(arguments...);
  }

  static void must(Slot slot, auto... arguments) {
    const auto release = [](void* status) { call(Slot::ReleaseStatus, status); };
    const std::unique_ptr<void, decltype(release)> status(call<void*>(slot, arguments...));
    if (status) give_up(call<const char*>(Slot::GetErrorMessage, status.get()));
  }

  std::string model_ = toy::model(toy::graph({{"x", toy::f32, {{4}}}}, {{"Neg", {"x"}, {"y"}}}, {{"y"}}));
  void* env_ = nullptr;
  void* options_ = nullptr;
  void* session_ = nullptr;
  void* run_options_ = nullptr;
  void* input_ = nullptr;
  void* binding_ = nullptr;
  void* outputs_[2] = {};
};

template <class AnyClient>
class StandIn : public testing::Test {};
using Clients = testing::Types<OvClient, IeClient, OrtClient>;
TYPED_TEST_SUITE(StandIn, Clients);

TYPED_TEST(StandIn, ReportsAShortageAndLeaksNothing) {
  for_each_shortage([](Shortage& shortage) {
    TypeParam client;
    const auto free_all = [&] {
      for (int handle = 0; handle < TypeParam::kHandles; ++handle) client.free(handle);
    };
    const auto use = [&] {
      client.start();
      client.wait();
      free_all();
    };
    if (!shortage.during(use)) free_all();
  });
}

TYPED_TEST(StandIn, CallsBackWhicheverHandleIsFreedFirst) {
  std::array<int, TypeParam::kHandles> order{};
  std::iota(order.begin(), order.end(), 0);
  do {
    TypeParam client;
    ASSERT_NO_THROW(client.start());
    for (const int handle : order) client.free(handle);
    client.wait();
  } while (std::ranges::next_permutation(order).found);
}

}  // namespace
}  // namespace tercel
