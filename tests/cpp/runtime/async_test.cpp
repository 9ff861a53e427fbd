// Requests that are started, waited for and cancelled.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <latch>
#include <mutex>
#include <thread>

#include "base/elements.h"
#include "base/fork.h"
#include "base/processor.h"
#include "errors.h"
#include "graph/build.h"
#include "runtime/devices.h"
#include "runtime/toy_network.h"
#include "tercel/tercel.h"

namespace tercel {
namespace {

using namespace std::chrono_literals;
using Failure = const std::exception_ptr&;
using testing::HasSubstr;

constexpr int64_t kEndless = INT64_MAX;

/// Doubles 1 so many times, in a loop.
Request doubling(int64_t turns) {
  const std::string body = toy::graph({{"turn", toy::i64}, {"go", toy::boolean}, {"a"}}, {{"Add", {"a", "a"}, {"b"}}},
                                      {{"go", toy::boolean}, {"b"}});
  const std::string loop = toy::graph({{"n", toy::i64}, {"x"}}, {{"Loop", {"n", "", "x"}, {"y"}, body}}, {{"y"}});
  Request request{Model(toy::network(loop))};
  request.set_input("x", to_tensor<float>({1}, {1}));
  request.set_input("n", to_tensor<int64_t>({turns}, {}));
  return request;
}

float result_of(const Request& request) { return request.output(0).values<float>()[0]; }

void expect_cancelled(Request& request) {
  message_of(ErrorCode::cancelled, [&] { request.wait(); });
}

/// The status of a child process that runs `body`.
int status_of_child(FunctionRef<void()> body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    body();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(ConcurrentRequests, WaitingCoversTheRunAndItsCallback) {
  Request request = doubling(5);
  EXPECT_TRUE(request.wait_for(0s));
  std::latch entered(1);
  std::latch released(1);
  request.start([&, caller = std::this_thread::get_id()](Failure failure) {
    EXPECT_FALSE(failure);
    EXPECT_NE(std::this_thread::get_id(), caller);
    EXPECT_TRUE(request.wait_for(0s));
    entered.count_down();
    released.wait();
  });
  entered.wait();
  EXPECT_FALSE(request.running());
  EXPECT_EQ(result_of(request), 32);
  EXPECT_FALSE(request.wait_for(1ms));
  released.count_down();
  EXPECT_TRUE(request.wait_for(std::chrono::duration<double>::max()));
}

TEST(ConcurrentRequests, AFailureReachesTheCallbackAndEveryWait) {
  Request request = doubling(1);
  request.set_output("y", Tensor(DType::f32, {2}));
  bool failed = false;
  request.start([&](Failure failure) { failed = failure != nullptr; });
  for (int again = 0; again < 2; ++again)
    EXPECT_THAT(message_of(ErrorCode::invalid_argument, [&] { request.wait(); }), HasSubstr("f32[2]"));
  EXPECT_TRUE(failed);
}

TEST(ConcurrentRequests, WhatACallbackThrowsReachesOneWait) {
  Request request = doubling(1);
  request.start([](Failure) { throw Error(ErrorCode::io, "the disk is full"); });
  EXPECT_EQ(message_of(ErrorCode::io, [&] { request.wait(); }), "the disk is full");
  EXPECT_NO_THROW(request.wait());
}

TEST(ConcurrentRequests, AnEndlessLoopIsBusyUntilCancelled) {
  Request request = doubling(kEndless);
  request.start();
  EXPECT_FALSE(request.wait_for(2ms));
  EXPECT_THAT(message_of(ErrorCode::invalid_argument, [&] { request.start(); }), HasSubstr("still running"));
  EXPECT_THAT(message_of(ErrorCode::invalid_argument, [&] { request.set_input("x", {}); }), HasSubstr("still running"));
  request.cancel();
  expect_cancelled(request);

  request.cancel();
  request.set_input("n", to_tensor<int64_t>({3}, {}));
  request.run();
  EXPECT_EQ(result_of(request), 8);
}

TEST(ConcurrentRequests, AnotherThreadCancelsAPlainRun) {
  Request request = doubling(kEndless);
  const std::jthread canceller([&] {
    while (!request.running()) std::this_thread::yield();
    request.cancel();
  });
  message_of(ErrorCode::cancelled, [&] { request.run(); });
}

TEST(ConcurrentRequests, ACancelledRequestDoesNotWaitForACore) {
  std::vector<Request> requests;
  for (int index = 0; index < usable_cores() + 2; ++index) requests.emplace_back(doubling(kEndless)).start();
  requests.back().cancel();
  expect_cancelled(requests.back());
  EXPECT_TRUE(requests.front().running());
}

TEST(ConcurrentRequests, CallbacksRestartTheirRequestsAndNeverOverlap) {
  struct Chain {
    void step() {
      request.start([this](Failure) {
        request.set_input("x", to_tensor<float>({result_of(request) / 2 + 1}, {1}));
        if (calls < 199) step();
        std::this_thread::yield();
        ++calls;
      });
    }
    int calls = 0;
    Request request = doubling(1);
  };
  std::array<Chain, 5> chains;
  for (Chain& chain : chains) chain.step();
  for (Chain& chain : chains) {
    chain.request.wait();
    EXPECT_EQ(chain.calls, 200);
    EXPECT_EQ(result_of(chain.request), 400);
  }
}

TEST(ConcurrentRequests, CancellingDuringACallbackStopsTheRunThatItStarts) {
  Request request = doubling(1);
  std::latch entered(1);
  std::latch released(1);
  request.start([&](Failure) {
    entered.count_down();
    released.wait();
    request.start();
  });
  entered.wait();
  request.cancel();
  released.count_down();
  expect_cancelled(request);
}

TEST(ConcurrentRequests, DestructionEndsAChainOfRestarts) {
  Request::Callback again;
  std::latch begun(1);
  std::once_flag once;
  Request request = doubling(1);
  again = [&](Failure) {
    std::call_once(once, [&] { begun.count_down(); });
    request.start(again);
  };
  request.start(again);
  begun.wait();
  request = doubling(4);
  request.run();
  EXPECT_EQ(result_of(request), 16);
}

TEST(ConcurrentRequests, ACallbackMayDestroyItsRequest) {
  auto request = std::make_unique<Request>(doubling(1));
  std::atomic<int> calls = 0;
  const auto destroyed = std::make_shared<std::latch>(1);
  request->start([&, destroyed](Failure) {
    request->set_input("n", to_tensor<int64_t>({kEndless}, {}));
    request->start([&](Failure) { ++calls; });
    request = nullptr;
    destroyed->count_down();
  });
  destroyed->wait();
  EXPECT_EQ(calls, 0);
}

TEST(ConcurrentRequests, BlockedCallbacksHoldUpNobody) {
  const int count = usable_cores() + 3;
  std::latch all_called(count);
  std::vector<Request> requests;
  for (int index = 0; index < count; ++index)
    requests.emplace_back(doubling(index)).start([&](Failure) { all_called.arrive_and_wait(); });
  for (int index = 0; index < count; ++index) {
    requests[index].wait();
    EXPECT_EQ(result_of(requests[index]), std::ldexp(1.0F, index));
  }
}

TEST(ConcurrentRequests, RunsThatTradeCoresGiveTheSameResults) {
  const Model model(toy::network(toy::graph(
      {{"x"}}, {{"MatMul", {"x", "x"}, {"a"}}, {"Softmax", {"a"}, {"b"}}, {"MatMul", {"b", "x"}, {"y"}}}, {{"y"}})));
  const Tensor x(DType::f32, {160, 160});
  for (int index = 0; float& value : x.values<float>()) value = static_cast<float>(index++ % 13) / 50;
  const Tensor wanted = model.run({{"x", x}})[0];
  std::vector<Request> requests;
  for (int limit = 0; limit < 3; ++limit) {
    requests.emplace_back(model).set_input("x", x);
    requests.back().limit_threads(limit);
  }
  for (int round = 0; round < 20; ++round) {
    for (Request& request : requests) request.start();
    for (Request& request : requests) {
      request.wait();
      EXPECT_TRUE(identical(request.output(0), wanted));
    }
  }
}

TEST(Request, APlanStopsBeforeItsNextStep) {
  const std::unique_ptr<Device> device = open_device({});
  WeightStore weights;
  const Value x = input(0, {DType::f32, {1}});
  const auto plan = device->compile(Graph(std::vector{x + x}), weights);
  const std::array tensors{to_tensor<float>({1}, {1}), to_tensor<float>({7}, {1})};
  const std::unique_ptr<ExecutionContext> context = device->make_context();
  context->control().cancelled = true;
  message_of(ErrorCode::cancelled, [&] { context->run(*plan, {&tensors[0], 1}, {&tensors[1], 1}, nullptr); });
  EXPECT_EQ(tensors[1].values<float>()[0], 7);
}

TEST(Watch, EndsARunOnItsOwnThreadAlone) {
  struct Enough {};
  Request request = doubling(kEndless);
  int outer_checks = 0;
  int checks = 0;
  {
    const Watch outer(0ms, [&] { ++outer_checks; });
    const Watch rare(1h, [] { ADD_FAILURE(); });
    const Watch inner(5ms, [&] {
      if (++checks == 3) throw Enough();
    });
    std::thread([] { doubling(3).run(); }).join();
    EXPECT_EQ(outer_checks, 0);
    EXPECT_THROW(request.run(), Enough);
  }
  EXPECT_GT(std::exchange(outer_checks, 0), 0);
  request.set_input("n", to_tensor<int64_t>({3}, {}));
  request.run();
  EXPECT_EQ(result_of(request), 8);
  EXPECT_EQ(outer_checks, 0);
}

TEST(Watch, IsHeardBetweenAPlansSteps) {
  const std::unique_ptr<Device> device = open_device({});
  WeightStore weights;
  const Value x = input(0, {DType::f32, {1}});
  const auto plan = device->compile(Graph(std::vector{x + x}), weights);
  const std::array tensors{to_tensor<float>({1}, {1}), to_tensor<float>({7}, {1})};
  const Watch watch(0ms, [] { throw std::range_error("enough"); });
  EXPECT_THROW(device->make_context()->run(*plan, {&tensors[0], 1}, {&tensors[1], 1}, nullptr), std::range_error);
}

TEST(Fork, AChildPlansAModelThatWasBeingPlanned) {
  std::latch planning(1);
  std::latch forked(1);
  const auto rule = [&](const NodeInfo&, InputSpecs inputs) -> OutputSpecs {
    if (inputs[0].value().shape == Shape{1, 13}) {
      planning.count_down();
      forked.wait();
    }
    return {inputs[0].value()};
  };
  const auto fill = [](KernelContext& context) {
    std::ranges::fill(context.output(0, DType::f32, context.input(0).shape()).values<float>(), 5.0F);
  };
  Operators operators;
  operators.add({"", "Mine"}, fill, rule);
  const std::string graph = toy::graph({{"x"}}, {{"Mine", {"x"}, {"a"}}, {"Neg", {"a"}, {"y"}}}, {{"y"}});
  const Model model(toy::network(graph, operators));
  const auto expect_right = [&](int64_t size) {
    const Tensor x = to_tensor<float>(std::vector<float>(size), {1, size});
    EXPECT_EQ(to_vector<float>(model.run({{"x", x}})[0]), std::vector<float>(size, -5));
  };
  expect_right(2);
  const std::jthread planner(expect_right, 13);
  planning.wait();
  EXPECT_EQ(0, status_of_child([&] {
              expect_right(2);
              expect_right(3);
            }));
  forked.count_down();
}

TEST(Fork, WaitsForAForkSafeMutex) {
  ForkSafeMutex mutex;
  std::latch locked(1);
  bool is_whole = false;
  const std::jthread holder([&] {
    const std::scoped_lock lock(mutex);
    locked.count_down();
    std::this_thread::sleep_for(50ms);
    is_whole = true;
  });
  locked.wait();
  EXPECT_EQ(0, status_of_child([&] { EXPECT_TRUE(mutex.try_lock() && is_whole); }));
}

TEST(Fork, AChildStartsRequestsAndDropsThoseThatWereUnderWay) {
  Request finished = doubling(3);
  finished.start();
  finished.wait();
  Request endless = doubling(kEndless);
  endless.start();
  EXPECT_EQ(0, status_of_child([&] {
              expect_cancelled(endless);
              endless = std::move(finished);
              endless.start();
              endless.wait();
              EXPECT_EQ(result_of(endless), 8);
            }));
  EXPECT_TRUE(endless.running());
}

// The exit handler comes with a process's first start, so the check that has to follow it needs a fresh process.
TEST(Fork, ExitCancelsWhatIsRunning) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave_running = [] {
    static std::atomic<bool> told = false;
    std::atexit([] { _exit(told ? 0 : 1); });
    Request request = doubling(kEndless);
    request.start([](Failure failure) { told = failure != nullptr; });
    std::exit(2);
  };
  EXPECT_EXIT(leave_running(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tercel
