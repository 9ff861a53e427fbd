// cuDNN can plan for a GPU that is only described to it. So the real library checks our graphs, ranks its engines and
// builds their plans here, with that description in the place of a handle. Nothing is executed.

#include <gmock/gmock.h>

#include <map>
#include <optional>
#include <random>

#include "devices/cuda/plugin/descriptor.h"
#include "devices/cuda/plugin/routines.h"

namespace tercel::cuda {
namespace {

using std::int64_t;
using testing::Contains;
using testing::Not;
using testing::UnorderedElementsAre;

/// What passes between the test and the wrapped functions.
struct Session {
  cudnnBackendDescriptor_t gpu = nullptr;
  std::vector<cudnnBackendNumericalNote_t> notes;  ///< Of the engine that was last planned.
  std::vector<int64_t> uids;                       ///< Of the last variant pack, which cuDNN does not give back.
  std::vector<const void*> addresses;
  std::map<int64_t, const void*> bound;  ///< By the last execution.
};
Session session;

template <class T>
std::vector<T> attribute(cudnnBackendDescriptor_t of, Descriptor::Name name, Descriptor::Type type) {
  std::vector<T> values(16);
  int64_t count = 0;
  check(cudnnBackendGetAttribute(of, name, type, std::ssize(values), &count, static_cast<void*>(values.data())), "get");
  values.resize(count);
  return values;
}

std::vector<cudnnBackendNumericalNote_t> notes_of(cudnnBackendDescriptor_t config) {
  const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t handle = engine.handle();
  check(cudnnBackendGetAttribute(config, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, nullptr,
                                 static_cast<void*>(&handle)),
        "get");
  return attribute<cudnnBackendNumericalNote_t>(handle, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
}

Convolution::Layout channels_last(int64_t batch, int64_t channels, int64_t rows, int64_t columns) {
  return {{batch, channels, rows, columns}, {rows * columns * channels, 1, columns * channels, channels}};
}

/// One of ResNet's.
Convolution usual_convolution() {
  const Convolution::Layout image = channels_last(1, 64, 56, 56);
  return {image, channels_last(64, 64, 3, 3), image, {1, 1}, {1, 1}, {1, 1}};
}

Problem any_problem(std::mt19937& random) {
  const auto one_of = [&](std::initializer_list<int64_t> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const int64_t groups = one_of({1, 1, 1, 2, 3, 32});
  const int64_t inputs = one_of({1, 3, 4, 17, 64});
  const int64_t outputs = groups * one_of({1, 2, 5, 32});
  const int64_t batch = one_of({1, 1, 2, 32});
  const int64_t size = one_of({1, 2, 3, 3, 7, 16});
  const int64_t stride = one_of({1, 1, 2, 16});
  const int64_t dilation = one_of({1, 1, 1, 2});
  const int64_t padding = one_of({0, 1, size / 2});
  const int64_t extent = (size - 1) * dilation + 1;
  const int64_t side = extent + one_of({0, 1, 6, 55});
  const int64_t result_side = (side + 2 * padding - extent) / stride + 1;
  Convolution core{channels_last(batch, groups * inputs, side, side),
                   channels_last(outputs, inputs, size, size),
                   channels_last(batch, outputs, result_side, result_side),
                   {padding, padding},
                   {stride, stride},
                   {dilation, dilation},
                   random() % 4 == 0};
  if (core.is_transposed) std::swap(core.x, core.result);
  return {.core = core,
          .dtype = random() % 3 == 0 ? DType::f16 : DType::f32,
          .allows_tf32 = random() % 2 == 0,
          .alignment = static_cast<std::uint32_t>(one_of({16, 16, 8, 4}))};
}

/// For each generation of GPUs, as 10 times its `sm_` number.
class Cudnn : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
#if CUDNN_VERSION >= 90800
    const std::string properties = R"({"deviceName": "described", "deviceVer": )" + std::to_string(GetParam()) + R"(,
      "cudaDeviceId": 0, "pciDeviceId": 0, "isTccDriver": 0, "driverVer": 13000, "supportCoopLaunch": 1,
      "multiProcessorCount": 64, "warpSize": 32, "maxCtasPerSM": 16, "maxThreadsPerSM": 1024, "maxThreadsPerBlock": 1024,
      "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64],
      "regsPerBlock": 65536, "maxRegistersPerSM": 65536, "reservedSharedMemoryPerBlock": 1024,
      "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 65536,
      "totalGlobalMem": 16000000000, "l2CacheSize": 4194304, "smClockRateKHz": 1400000, "memClockRateKHz": 1200000})";
    gpu_.emplace(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
        .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(properties) + 1, properties.c_str())
        .finalize();
    session = {gpu_->handle()};
#else
    GTEST_SKIP() << "cuDNN plans without a GPU from 9.8 on";
#endif
  }

 private:
  std::optional<Descriptor> gpu_;
};
INSTANTIATE_TEST_SUITE_P(Sm, Cudnn, testing::Values(750, 800, 900), testing::PrintToStringParamName());

TEST_P(Cudnn, HasAnEngineForEveryBareConvolution) {
  std::mt19937 random(GetParam());
  for (int number = 0; number < 60; ++number) {
    EXPECT_NE(prepare_convolution(nullptr, any_problem(random)), nullptr) << "problem " << number;
  }
}

TEST_P(Cudnn, FusesBiasResidualAndReluAndIsGivenEachOnesAddress) {
  const std::array<std::byte, 5> places{};
  std::byte result{};
  for (const DType dtype : {DType::f32, DType::f16}) {
    const std::shared_ptr<const Routine> routine = prepare_convolution(
        nullptr,
        {.core = usual_convolution(), .dtype = dtype, .adds_bias = true, .adds_residual = true, .rectifies = true});
    ASSERT_NE(routine, nullptr);
    session.bound.clear();
    static_cast<const LibraryRoutine&>(*routine).call({}, {&places[0], &places[1], &places[2], &places[3], &result});
    EXPECT_THAT(session.bound, UnorderedElementsAre(testing::Pair(1, &places[0]), testing::Pair(2, &places[1]),
                                                    testing::Pair(3, &result), testing::Pair(4, &places[2]),
                                                    testing::Pair(5, &places[3])));
  }
}

TEST_P(Cudnn, TakesTensorCoresOnlyWhereThePrecisionAllows) {
  const auto notes = [](DType dtype, bool allows_tf32) {
    EXPECT_NE(prepare_convolution(nullptr, {usual_convolution(), dtype, allows_tf32}), nullptr);
    return session.notes;
  };
  EXPECT_THAT(notes(DType::f32, false), Not(Contains(CUDNN_NUMERICAL_NOTE_TENSOR_CORE)));
  EXPECT_THAT(notes(DType::f16, false), Contains(CUDNN_NUMERICAL_NOTE_TENSOR_CORE));
  if (GetParam() >= 800) {
    EXPECT_THAT(notes(DType::f32, true), Contains(CUDNN_NUMERICAL_NOTE_TENSOR_CORE));
  }
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names.
extern "C" {

decltype(cudnnBackendSetAttribute) __real_cudnnBackendSetAttribute;

cudnnStatus_t __wrap_cudnnBackendSetAttribute(cudnnBackendDescriptor_t of, Descriptor::Name name, Descriptor::Type type,
                                              int64_t count, const void* values) {
#if CUDNN_VERSION >= 90800
  const auto name_gpu = [&](Descriptor::Name as) {
    return __real_cudnnBackendSetAttribute(of, as, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                           static_cast<const void*>(&session.gpu));
  };
  if (name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE) return CUDNN_STATUS_SUCCESS;
  if (name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE) return name_gpu(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  if (name == CUDNN_ATTR_ENGINEHEUR_MODE) check(name_gpu(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP), "naming the GPU");
#endif
  if (name == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
    session.notes = notes_of(*static_cast<const cudnnBackendDescriptor_t*>(values));
  }
  const auto keep = [&]<class T>(std::vector<T>& kept) {
    kept.assign(static_cast<const T*>(values), static_cast<const T*>(values) + count);
  };
  if (name == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) keep(session.uids);
  if (name == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) keep(session.addresses);
  return __real_cudnnBackendSetAttribute(of, name, type, count, values);
}

cudnnStatus_t __wrap_cudnnBackendExecute(cudnnHandle_t /*handle*/, cudnnBackendDescriptor_t /*plan*/,
                                         cudnnBackendDescriptor_t /*pack*/) {
  for (size_t index = 0; index < session.uids.size(); ++index)
    session.bound[session.uids[index]] = session.addresses.at(index);
  return CUDNN_STATUS_SUCCESS;
}
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace tercel::cuda
