// What keeps what alive.

#include <numeric>

#include "base/elements.h"
#include "errors.h"
#include "runtime/toy_pictures.h"
#include "tercel/tercel.h"

namespace tercel {
namespace {

TEST(ConcurrentRequests, ObjectsMayGoInAnyOrder) {
  const std::string graph = toy::classifier({1, 3, kDynamic, kDynamic});
  const Tensor wanted = Model(toy::network(graph)).run({{"x", toy::waves({1, 3, 24, 24})}})[0];
  std::array<int, 5> order{};
  std::iota(order.begin(), order.end(), 0);
  do {
    auto network = std::make_shared<Network>(toy::network(graph));
    auto model = std::make_shared<Model>(*network);
    auto input = std::make_shared<Tensor>(toy::waves({1, 3, 24, 24}));
    auto output = std::make_shared<Tensor>(DType::f32, wanted.shape());
    auto dropped = std::make_shared<Request>(*model);
    Request kept(*model);
    const std::weak_ptr memory = input->buffer().owner();
    dropped->set_output("y", *output);
    std::atomic<int> callbacks = 0;
    for (Request* request : {dropped.get(), &kept}) {
      request->set_input("x", *input);
      request->start([&](const std::exception_ptr& /*failure*/) { ++callbacks; });
    }
    std::shared_ptr<void> objects[] = {std::move(network), std::move(model), std::move(input), std::move(output),
                                       std::move(dropped)};
    for (const int index : order) objects[index].reset();

    kept.wait();
    const Tensor result = kept.output(0);
    std::ignore = Request(std::move(kept));
    EXPECT_EQ(callbacks, 2);
    EXPECT_TRUE(memory.expired());
    EXPECT_TRUE(identical(result, wanted));
  } while (std::ranges::next_permutation(order).found);
}

TEST(Request, ClearingLetsGoOfTheTensorsOfARunThatFailed) {
  Request request(Model(toy::network(toy::graph({{"x"}, {"i", toy::i64}}, {{"Gather", {"x", "i"}, {"y"}}}, {{"y"}}))));
  Tensor x = toy::waves({4});
  const std::weak_ptr memory = x.buffer().owner();
  request.set_input("x", std::move(x));
  request.set_input("i", to_tensor<int64_t>({9}, {1}));
  EXPECT_THROW(request.run(), Error);
  request.clear();
  EXPECT_TRUE(memory.expired());
}

}  // namespace
}  // namespace tercel
