// The ie_* API's requests and callbacks. The rest of it is tested in tests/python/stand_ins/test_ie_*.py.

#include <c_api/ie_c_api.h>
#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <functional>
#include <semaphore>
#include <string>
#include <thread>
#include <vector>

namespace {

using testing::Each;

/// A callback that runs any code.
struct Callback : ie_complete_call_back_t {
  explicit Callback(std::function<void()> code) : ie_complete_call_back_t{call, this}, body(std::move(code)) {}
  static void call(void* self) { static_cast<Callback*>(self)->body(); }

  std::function<void()> body;
};

/// Null if the blob cannot be had.
float* values(ie_infer_request_t* request, const char* name) {
  ie_blob_t* blob = nullptr;
  ie_blob_buffer_t memory{};
  if (ie_infer_request_get_blob(request, name, &blob) == OK) ie_blob_get_buffer(blob, &memory);
  ie_blob_free(&blob);
  return static_cast<float*>(memory.buffer);
}

class IeThreads : public testing::Test {
 protected:
  void SetUp() override { load(TERCEL_MODELS "negate.xml"); }

  void TearDown() override { unload(); }

  void load(const char* model, dimensions_t dims = {}) {
    unload();
    ie_core_t* core = nullptr;
    ASSERT_EQ(ie_core_create("", &core), OK);
    ASSERT_EQ(ie_core_read_network(core, model, nullptr, &network), OK);
    input_shape_t shape{const_cast<char*>("data"), dims};
    ASSERT_EQ(ie_network_reshape(network, {&shape, dims.ranks > 0 ? 1U : 0U}), OK);
    ASSERT_EQ(ie_core_load_network(core, network, "CPU", nullptr, &executable), OK);
    ASSERT_EQ(ie_exec_network_create_infer_request(executable, &request), OK);
    ie_core_free(&core);
  }

  void unload() {
    ie_network_free(&network);
    ie_exec_network_free(&executable);
    ie_infer_request_free(&request);
  }

  void start(Callback& callback) {
    ASSERT_EQ(ie_infer_set_completion_callback(request, &callback), OK);
    ASSERT_EQ(ie_infer_request_infer_async(request), OK);
  }

  IEStatusCode wait(int64_t milliseconds) { return ie_infer_request_wait(request, milliseconds); }
  std::array<int, 3> waits() { return {wait(0), wait(1), wait(-1)}; }

  ie_network_t* network = nullptr;
  ie_executable_network_t* executable = nullptr;
  ie_infer_request_t* request = nullptr;
};

TEST_F(IeThreads, WaitingBeforeAndAfter) {
  EXPECT_THAT(waits(), Each(INFER_NOT_STARTED));
  ASSERT_EQ(ie_infer_request_infer(request), OK);
  EXPECT_THAT(waits(), Each(OK));
  EXPECT_EQ(wait(-2), PARAMETER_MISMATCH);
  *values(request, "data") = 4;
  ASSERT_EQ(ie_infer_request_infer_async(request), OK);
  EXPECT_EQ(wait(INT64_MAX), OK);
  EXPECT_THAT(waits(), Each(OK));
  EXPECT_EQ(*values(request, "out"), -4);
}

TEST_F(IeThreads, ARequestThatIsComputingIsBusy) {
  load(TERCEL_MODELS "square.xml", {2, {384, 384}});
  ie_blob_t* input = nullptr;
  ASSERT_EQ(ie_infer_request_get_blob(request, "data", &input), OK);
  // A run may end before it is asked, so each call is tried until it meets one that has not.
  const auto comes_to_give = [&](IEStatusCode expected, const std::function<IEStatusCode()>& call) {
    for (int attempt = 0; attempt < 200; ++attempt) {
      EXPECT_EQ(ie_infer_request_infer_async(request), OK);
      const IEStatusCode status = call();
      EXPECT_EQ(wait(-1), OK);
      if (status != OK) return status == expected;
    }
    return false;
  };
  EXPECT_TRUE(comes_to_give(RESULT_NOT_READY, [&] { return wait(0); }));
  EXPECT_TRUE(comes_to_give(REQUEST_BUSY, [&] { return ie_infer_request_infer(request); }));
  EXPECT_TRUE(comes_to_give(REQUEST_BUSY, [&] { return ie_infer_request_infer_async(request); }));
  EXPECT_TRUE(comes_to_give(REQUEST_BUSY, [&] { return ie_infer_request_set_blob(request, "data", input); }));
  EXPECT_TRUE(comes_to_give(REQUEST_BUSY, [&] {
    ie_blob_t* output = nullptr;
    const IEStatusCode status = ie_infer_request_get_blob(request, "out", &output);
    ie_blob_free(&output);
    return status;
  }));
  ie_blob_free(&input);
}

TEST_F(IeThreads, TheCallbackIsCalledOnceForEachAsynchronousRun) {
  std::vector<std::thread::id> callers;
  Callback callback([&] { callers.push_back(std::this_thread::get_id()); });
  start(callback);
  EXPECT_EQ(wait(-1), OK);
  EXPECT_EQ(ie_infer_request_infer(request), OK);
  EXPECT_EQ(ie_infer_request_infer_async(request), OK);
  EXPECT_EQ(wait(-1), OK);
  EXPECT_EQ(callers.size(), 2);
  EXPECT_THAT(callers, Each(testing::Ne(std::this_thread::get_id())));

  bool was_redirected = false;
  Callback other([&] { was_redirected = true; });
  callback.args = &other;
  EXPECT_EQ(ie_infer_request_infer_async(request), OK);
  EXPECT_EQ(wait(-1), OK);
  EXPECT_TRUE(was_redirected);
}

TEST_F(IeThreads, AFailureReachesTheCallbackAndTheWait) {
  ie_blob_t* input = nullptr;
  ASSERT_EQ(ie_infer_request_infer(request), OK);
  ASSERT_EQ(ie_infer_request_get_blob(request, "data", &input), OK);
  ie_blob_deallocate(&input);
  int calls = 0;
  Callback callback([&] { ++calls; });
  start(callback);
  EXPECT_EQ(wait(-1), GENERAL_ERROR);
  EXPECT_STREQ(tercel_last_error(), "the blob has been deallocated");
  EXPECT_EQ(calls, 1);
}

TEST_F(IeThreads, TheRequestIsIdleWhileItsCallbackRuns) {
  std::counting_semaphore<> entered(0);
  std::counting_semaphore<> may_return(0);
  int returned = 0;
  Callback callback([&] {
    entered.release();
    may_return.acquire();
    ++returned;
  });
  start(callback);
  entered.acquire();
  EXPECT_EQ(wait(0), RESULT_NOT_READY);
  EXPECT_EQ(wait(1), RESULT_NOT_READY);
  *values(request, "data") = 1;
  EXPECT_EQ(ie_infer_request_infer(request), OK);
  EXPECT_EQ(*values(request, "out"), -1);
  const tensor_desc_t description{NCHW, {4, {1, 3, 2, 2}}, FP32};
  ie_blob_t* input = nullptr;
  EXPECT_EQ(ie_blob_make_memory(&description, &input), OK);
  EXPECT_EQ(ie_infer_request_set_blob(request, "data", input), OK);
  ie_blob_free(&input);
  *values(request, "data") = 2;
  start(callback);
  may_return.release(2);
  EXPECT_EQ(wait(-1), OK);
  EXPECT_EQ(returned, 2);
  EXPECT_EQ(*values(request, "out"), -2);
}

TEST_F(IeThreads, ACallbackRunsItsRequestAgain) {
  int rounds = 0;
  Callback callback([&] {
    EXPECT_EQ(wait(1), RESULT_NOT_READY);
    EXPECT_EQ(*values(request, "out"), -rounds);
    *values(request, "data") = static_cast<float>(++rounds);
    EXPECT_EQ(rounds < 50 ? ie_infer_request_infer_async(request) : ie_infer_request_infer(request), OK);
  });
  start(callback);
  EXPECT_EQ(wait(-1), OK);
  EXPECT_EQ(*values(request, "out"), -50);
}

TEST_F(IeThreads, FreeingWaitsForTheRunAndItsCallback) {
  float result = 0;
  Callback callback([&] { result = *values(request, "out"); });
  *values(request, "data") = 3;
  start(callback);
  unload();
  EXPECT_EQ(result, -3);
}

TEST_F(IeThreads, EachThreadHasItsOwnLastError) {
  EXPECT_EQ(wait(-2), PARAMETER_MISMATCH);
  std::jthread([&] {
    EXPECT_STREQ(tercel_last_error(), "");
    EXPECT_EQ(values(request, std::string(5000, 'x').c_str()), nullptr);
    EXPECT_THAT(tercel_last_error(), testing::StartsWith("there is no input or output 'xxx"));
  }).join();
  EXPECT_STREQ(tercel_last_error(), "cannot wait for -2 ms");
}

TEST_F(IeThreads, ACallbackFreesItsOwnRequest) {
  static std::binary_semaphore freed(0);
  ie_complete_call_back_t callback{[](void* handle) {
                                     ie_infer_request_free(static_cast<ie_infer_request_t**>(handle));
                                     freed.release();
                                   },
                                   static_cast<void*>(&request)};
  ASSERT_EQ(ie_infer_set_completion_callback(request, &callback), OK);
  ASSERT_EQ(ie_infer_request_infer_async(request), OK);
  freed.acquire();
  EXPECT_EQ(request, nullptr);
}

/// As FFmpeg does it: no wait, and each request is refilled as soon as its callback hands it back.
TEST_F(IeThreads, RequestsAreHandedBackBeforeTheirCallbacksReturn) {
  constexpr int kRounds = 100;
  std::atomic<int> sum = 0;
  const auto client = [&] {
    ie_infer_request_t* own = nullptr;
    ASSERT_EQ(ie_exec_network_create_infer_request(executable, &own), OK);
    std::binary_semaphore idle(1);
    Callback callback([&] {
      sum += static_cast<int>(*values(own, "out"));
      char* name = nullptr;
      EXPECT_EQ(ie_network_get_output_name(network, 0, &name), OK);
      ie_network_name_free(&name);
      idle.release();
    });
    for (int round = 1; round <= kRounds; ++round) {
      idle.acquire();
      *values(own, "data") = static_cast<float>(round);
      ie_infer_set_completion_callback(own, &callback);
      ASSERT_EQ(ie_infer_request_infer_async(own), OK);
    }
    ie_infer_request_free(&own);
  };
  std::array<std::jthread, 3>{std::jthread(client), std::jthread(client), std::jthread(client)};
  EXPECT_EQ(sum, -3 * kRounds * (kRounds + 1) / 2);
}

TEST_F(IeThreads, ThreadsThatShareARequestAreRefusedAndNeverRace) {
  std::atomic<int> calls = 0;
  std::atomic<int> starts = 0;
  Callback callback([&] { ++calls; });
  ASSERT_EQ(ie_infer_set_completion_callback(request, &callback), OK);
  const auto client = [&] {
    for (int round = 0; round < 100; ++round) {
      EXPECT_THAT(ie_infer_request_infer(request), testing::AnyOf(OK, REQUEST_BUSY));
      starts += ie_infer_request_infer_async(request) == OK;
      EXPECT_EQ(wait(-1), OK);
    }
  };
  std::array<std::jthread, 2>{std::jthread(client), std::jthread(client)};
  EXPECT_EQ(calls, starts);
}

TEST_F(IeThreads, PicturesAreFreedWhileTheyAreBeingRead) {
  ie_core_t* core = nullptr;
  ASSERT_EQ(ie_core_create("", &core), OK);
  ie_infer_request_free(&request);
  ie_exec_network_free(&executable);
  ie_network_set_input_precision(network, "data", U8);
  ie_network_set_input_resize_algorithm(network, "data", RESIZE_AREA);
  ie_network_set_color_format(network, "data", NV12);
  ASSERT_EQ(ie_core_load_network(core, network, "CPU", nullptr, &executable), OK);
  ASSERT_EQ(ie_exec_network_create_infer_request(executable, &request), OK);
  ie_core_free(&core);

  const tensor_desc_t luma{NHWC, {4, {1, 1, 64, 64}}, U8};
  const tensor_desc_t chroma{NHWC, {4, {1, 2, 32, 32}}, U8};
  std::array<ie_blob_t*, 3> blobs{};
  ASSERT_EQ(ie_blob_make_memory(&luma, &blobs[0]), OK);
  ASSERT_EQ(ie_blob_make_memory(&chroma, &blobs[1]), OK);
  ASSERT_EQ(ie_blob_make_memory_nv12(blobs[0], blobs[1], &blobs[2]), OK);
  ASSERT_EQ(ie_infer_request_set_blob(request, "data", blobs[2]), OK);
  ASSERT_EQ(ie_infer_request_infer_async(request), OK);
  for (ie_blob_t*& blob : blobs) ie_blob_deallocate(&blob);
  EXPECT_EQ(wait(-1), OK);
  EXPECT_EQ(values(request, "out")[4], -154);  // Zeros are green.
  EXPECT_EQ(ie_infer_request_infer(request), GENERAL_ERROR);
}

}  // namespace
