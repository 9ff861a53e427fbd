#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/elements.h"
#include "errors.h"

namespace tercel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal(FunctionRef<void()> body) { return message_of(ErrorCode::invalid_argument, body); }

std::shared_ptr<void> counting_owner(int& releases) {
  return {&releases, [](void* count) { ++*static_cast<int*>(count); }};
}

TEST(Shapes, AnOrderHasEachAxisOnce) {
  EXPECT_TRUE(is_axis_order({}, 0));
  EXPECT_TRUE(is_axis_order({2, 0, 1}, 3));
  EXPECT_TRUE(is_axis_order(all_axes(Shape::kMaxRank), Shape::kMaxRank));
  for (const Dims& order : {Dims{0, 1}, Dims{0, 1, 1}, Dims{0, 1, 3}, Dims{0, 1, -1}, Dims{0, 1, 34}, Dims{0, 1, 2, 2}})
    EXPECT_FALSE(is_axis_order(order, 3)) << to_string(order);
}

TEST(Buffer, AllocatesAlignedHostMemory) {
  const Buffer buffer = Buffer::allocate(3);
  EXPECT_EQ(buffer.size(), 3);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % 64, 0);
  EXPECT_EQ(buffer.location(), Location{});
  EXPECT_NE(buffer.owner(), nullptr);
}

TEST(Buffer, ReportsMemoryThatCannotBeHad) {
  EXPECT_THAT(message_of(ErrorCode::out_of_memory, [] { Buffer::allocate(SIZE_MAX); }), HasSubstr("cannot allocate"));
}

TEST(Buffer, ReleasesItsOwnerOnceAfterTheLastCopy) {
  int releases = 0;
  std::array<float, 4> storage{};
  {
    Tensor survivor;
    {
      Buffer first = Buffer::borrow(storage.data(), sizeof(storage), counting_owner(releases));
      const Buffer copy = first;
      const Buffer moved = std::move(first);
      survivor = Tensor(DType::f32, {4}, copy);
    }
    EXPECT_EQ(releases, 0);
  }
  EXPECT_EQ(releases, 1);
}

TEST(Buffer, AssignmentReleasesWhatWasHeld) {
  int releases = 0;
  Buffer buffer = Buffer::borrow(&releases, sizeof(releases), counting_owner(releases));
  const Buffer& same = buffer;
  buffer = same;
  EXPECT_EQ(releases, 0);
  buffer = Buffer();
  EXPECT_EQ(releases, 1);
  EXPECT_TRUE(buffer.empty());
}

TEST(Tensor, CopiesShareElementsAndClonesDoNot) {
  const Tensor original = to_tensor<int>({1, 2, 3});
  const Tensor clone = original.clone();
  Tensor(original).values<int>()[0] = 9;
  EXPECT_THAT(to_vector<int>(original), ElementsAre(9, 2, 3));
  EXPECT_THAT(to_vector<int>(clone), ElementsAre(1, 2, 3));
}

TEST(Tensor, BorrowsWithoutCopying) {
  std::array<std::int16_t, 6> storage{};
  const Tensor tensor = Tensor::borrow(storage.data(), {2, 3});
  EXPECT_EQ(type_of(tensor), (TensorType{DType::i16, {2, 3}}));
  EXPECT_EQ(tensor.values<std::int16_t>().data(), storage.data());
  EXPECT_EQ(tensor.buffer().owner(), nullptr);
}

TEST(Tensor, MayBeEmptyOrAScalar) {
  EXPECT_TRUE(Tensor().empty());
  const Tensor empty(DType::u8, {4, 0, 2});
  EXPECT_EQ(empty.byte_size(), 0);
  EXPECT_EQ(empty.clone().shape(), empty.shape());
  EXPECT_EQ(Tensor(DType::f64, {}).byte_size(), 8);
}

TEST(Tensor, NeverReadsDeviceMemory) {
  const Location gpu{Location::Kind::cuda, 1};
  std::array<float, 2> stand_in{};
  const Tensor tensor(DType::f32, {2}, Buffer::borrow(stand_in.data(), sizeof(stand_in), {}, gpu));
  EXPECT_EQ(tensor.buffer().location(), gpu);
  EXPECT_THAT(refusal([&] { tensor.values<float>(); }), HasSubstr("on a device"));
  EXPECT_THAT(refusal([&] { tensor.clone(); }), HasSubstr("on a device"));
}

TEST(Tensor, RefusesWhatDoesNotFit) {
  const Buffer buffer = Buffer::allocate(16);
  EXPECT_EQ(refusal([&] { Tensor(DType::f32, {5}, buffer); }), "f32[5] needs 20 bytes, but its buffer has 16");
  EXPECT_THAT(refusal([&] { Tensor(DType::f32, {1}, Buffer::borrow(buffer.data() + 1, 4)); }), HasSubstr("aligned"));
  EXPECT_EQ(refusal([] { Tensor(DType::u8, {1}).values<float>(); }), "expected f32 elements, got u8[1]");
  EXPECT_THAT(refusal([] { Tensor(DType::u8, {2, -1}); }), HasSubstr("negative"));
  EXPECT_THAT(refusal([] { Tensor(DType::u8, {1LL << 32, 1LL << 32}); }), HasSubstr("too many elements"));
}

TEST(Halves, EveryValueSurvivesARoundTrip) {
  for (unsigned pattern = 0; pattern <= 0xFFFF; ++pattern) {
    const auto bits = static_cast<std::uint16_t>(pattern);
    const float half = to_float(Float16{bits});
    const float brain = to_float(BFloat16{bits});
    ASSERT_EQ(std::isnan(half), (bits & 0x7FFF) > 0x7C00) << pattern;
    ASSERT_TRUE(std::isnan(half) ? std::isnan(to_float(to_float16(half))) : to_float16(half).bits == bits) << pattern;
    ASSERT_TRUE(std::isnan(brain) || to_bfloat16(brain).bits == bits) << pattern;
  }
}

TEST(Halves, RoundToNearestEven) {
  const auto rounded = [](double value) { return to_float(to_float16(value)); };
  EXPECT_EQ(to_float16(1).bits, 0x3C00);
  EXPECT_EQ(rounded(2049), 2048);
  EXPECT_EQ(rounded(2051), 2052);
  EXPECT_EQ(rounded(2049 + 1e-9), 2050);  // Going through f32 would round twice.
  EXPECT_EQ(rounded(65519), 65504);
  EXPECT_EQ(rounded(65520), INFINITY);
  EXPECT_EQ(rounded(-1e300), -INFINITY);
  EXPECT_EQ(rounded(0x1p-25), 0);
  EXPECT_EQ(rounded(0x1.8p-24), 0x1p-23);
  EXPECT_EQ(to_float(to_bfloat16(257)), 256);
  EXPECT_EQ(to_float(to_bfloat16(259)), 260);
}

TEST(Halves, ConvertInBulkAsOneByOne) {
  std::vector<Float16> halves;
  std::vector<float> floats;
  for (unsigned pattern = 0; pattern <= 0xFFFF; ++pattern) {
    const float exact = to_float(halves.emplace_back(Float16{static_cast<std::uint16_t>(pattern)}));
    floats.insert(floats.end(), {exact, exact * (1 + 0x1p-11F), exact * 1.0007F, exact + 0x1p-25F});
  }
  floats.pop_back();
  const auto are_same = [](float a, float b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  };
  const std::vector<float> widened = to_vector<float>(to_tensor(halves));
  for (size_t i = 0; i < halves.size(); ++i) ASSERT_TRUE(are_same(widened[i], to_float(halves[i]))) << i;
  const std::vector<Float16> narrowed = to_vector<Float16>(to_tensor(floats));
  for (size_t i = 0; i < floats.size(); ++i)
    ASSERT_TRUE(are_same(to_float(narrowed[i]), to_float(to_float16(floats[i])))) << floats[i];
}

TEST(Convert, FloatsSaturateAndIntegersWrap) {
  EXPECT_THAT(to_vector<std::int8_t>(to_tensor<float>({-1.9F, 1e9F, -INFINITY, NAN})), ElementsAre(-1, 127, -128, 0));
  EXPECT_EQ(convert<int64_t>(0x1p63), std::numeric_limits<int64_t>::max());
  EXPECT_EQ(convert<std::uint8_t>(-1), 255);
}

}  // namespace
}  // namespace tercel
