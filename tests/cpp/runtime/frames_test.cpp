// Frames through the public API. Python's tests compare their numbers with other libraries'.

#include <numeric>

#include "base/elements.h"
#include "errors.h"
#include "runtime/toy_network.h"
#include "tercel/tercel.h"

namespace tercel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal(FunctionRef<void()> body) { return message_of(ErrorCode::invalid_argument, body); }

Frame counting(PixelFormat format, int width, int height) {
  Frame frame = Frame::allocate(format, width, height);
  for (size_t plane = 0; plane < frame.planes().size(); ++plane) {
    auto* bytes = reinterpret_cast<std::uint8_t*>(frame.row(plane, 0));
    std::iota(bytes, bytes + frame.rows(plane) * frame.row_bytes(plane), std::uint8_t{0});
  }
  return frame;
}

/// y = x + offset.
Network sum_network(int64_t side) {
  return toy::network(toy::graph({{"offset", toy::f32, {{1}}}, {"x", toy::f32, {{1, 3, side, side}}}},
                                 {{"Add", {"x", "offset"}, {"y"}}}, {{"y"}}));
}

TEST(Frame, OddSizesHaveTheLargerHalfOfChroma) {
  const Frame nv12 = Frame::allocate(PixelFormat::nv12, 5, 3);
  EXPECT_EQ(nv12.row(1, 1) + nv12.row_bytes(1) - nv12.row(0, 0), 27);
  EXPECT_EQ(Frame::allocate(PixelFormat::i010, 5, 3).row_bytes(2), 6);
  EXPECT_EQ(Frame::allocate(PixelFormat::i422, 5, 3).rows(1), 3);
  EXPECT_EQ(Frame::allocate(PixelFormat::yuyv, 5, 3).row_bytes(0), 12);
}

TEST(Frame, RefusesPlanesThatAreNotItsFormats) {
  alignas(4) const std::array<std::byte, 64> bytes{};
  const std::byte* data = bytes.data();
  EXPECT_THAT(refusal([&] { Frame(PixelFormat::nv12, 4, 4, {{data, 4}}); }), HasSubstr("nv12 has 2 planes, got 1"));
  EXPECT_THAT(refusal([&] { Frame(PixelFormat::rgb, 4, 4, {{data, -4}}); }), HasSubstr("12 bytes, but a pitch of -4"));
  EXPECT_THAT(refusal([&] { Frame(PixelFormat::grey, 4, 4, {{nullptr, 4}}); }), HasSubstr("null"));
  EXPECT_THAT(refusal([&] { Frame(PixelFormat::grey_f32, 2, 2, {{data + 1, 8}}); }), HasSubstr("not aligned"));
  EXPECT_THAT(refusal([&] { Frame::allocate(PixelFormat::rgb, -1, 4); }), HasSubstr("got -1x4"));
  EXPECT_THAT(refusal([&] { Preprocess()(Frame()); }), HasSubstr("the frame is empty"));
}

TEST(Frame, ACloneOfABottomUpPictureIsTopDown) {
  const std::array<std::uint8_t, 6> bytes{1, 2, 0, 3, 4, 0};
  const Frame copy = Frame(PixelFormat::grey, 2, 2, {{&bytes[3], -3}}).clone();
  EXPECT_THAT(std::span(reinterpret_cast<const std::uint8_t*>(copy.row(0, 0)), 4), ElementsAre(3, 4, 1, 2));
}

TEST(FrameInput, GivesWhatTheTensorWouldOnAnyNumberOfThreads) {
  const Network network = sum_network(320);
  const Preprocess prepare{320, 320, Fit::letterbox};
  const Frame frame = counting(PixelFormat::i420, 701, 403);
  const Tensor offset = to_tensor<float>({2});
  for (const int threads : {1, 2}) {
    const Model attached(network, {.threads = threads, .preprocess = {{"x", prepare}}});
    const Tensor expected = Model(network).run({{"offset", offset}, {"x", prepare(frame)}})[0];
    EXPECT_TRUE(identical(attached.run({{"offset", offset}}, {{"x", {frame}}})[0], expected));
  }
}

TEST(FrameInput, ARequestKeepsItsFramesUntilItHasBetterOnes) {
  Request request(Model(sum_network(4), {.preprocess = {{"x", {.divisor = 1}}}}));
  request.set_input("offset", to_tensor<float>({100}));
  EXPECT_THAT(refusal([&] { request.run(); }), HasSubstr("input 'x' (f32[1,3,4,4]) is missing"));
  EXPECT_THAT(refusal([&] { request.set_input("x", Tensor(DType::f32, {1, 3, 4, 4})); }), HasSubstr("takes frames"));

  std::vector<FrameRegion> frames{counting(PixelFormat::grey, 4, 4)};
  const std::weak_ptr<void> owner = frames[0].frame.owner();
  request.set_frames("x", frames);
  frames = {{counting(PixelFormat::grey, 4, 4), {3, 3, 2, 2}}};
  EXPECT_THAT(refusal([&] { request.set_frames("x", frames); }), HasSubstr("input 'x': a region of 2x2 at 3,3"));
  request.run();
  EXPECT_EQ(request.output(0).values<float>()[5], 105);
  EXPECT_FALSE(owner.expired());

  frames[0].region = {3, 3, 1, 1};
  request.set_frames("x", frames);
  request.run();
  EXPECT_EQ(request.output(0).values<float>()[5], 115);
  EXPECT_TRUE(owner.expired());
}

TEST(FrameInput, AnOutputMayNotOverlapAFrame) {
  Request request(Model(sum_network(4), {.preprocess = {{"x", {}}}}));
  const Tensor memory(DType::f32, {1, 3, 4, 4});
  const FrameRegion inside = Frame(PixelFormat::grey, 4, 4, {{memory.data() + 100, -8}});
  request.set_input("offset", to_tensor<float>({0}));
  request.set_frames("x", {&inside, 1});
  request.set_output("y", memory);
  EXPECT_THAT(refusal([&] { request.run(); }), HasSubstr("overlaps an input"));
}

}  // namespace
}  // namespace tercel
