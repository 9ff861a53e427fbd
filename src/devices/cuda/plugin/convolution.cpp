// Convolution through cuDNN's graph API.

#include <algorithm>
#include <mutex>
#include <optional>

#include "devices/cuda/plugin/descriptor.h"
#include "devices/cuda/plugin/routines.h"

namespace tercel::cuda {
namespace {

/// How a graph names its tensors. Those from `first_virtual` on never reach memory.
enum Uid : std::int64_t { x = 1, weights, result, bias, residual, first_virtual };

/// An engine that wants more is taken only if there is no other.
constexpr std::int64_t kModestWorkspace = std::int64_t{256} << 20;

/// Says a problem as the convolution, the residual sum, the bias and the ReLU, in the order of cuDNN's fused engines.
class GraphWriter {
 public:
  explicit GraphWriter(const Problem& problem)
      : problem_(problem),
        core_(std::get<Convolution>(problem.core)),
        steps_left_(problem.adds_residual + problem.adds_bias + problem.rectifies) {}

  std::vector<Descriptor> operations() {
    Descriptor value = next_value();
    std::vector<Descriptor> all{convolution(value)};
    const auto apply = [&](cudnnPointwiseMode_t mode, const std::optional<Descriptor>& other) {
      const Descriptor next = next_value();
      all.push_back(pointwise(mode, value, other, next));
      value = next;
    };
    const std::int64_t channels = core_.result.sizes[1];
    if (problem_.adds_residual) apply(CUDNN_POINTWISE_ADD, tensor(Uid::residual, core_.result));
    if (problem_.adds_bias)
      apply(CUDNN_POINTWISE_ADD, tensor(Uid::bias, {{1, channels, 1, 1}, {channels, 1, channels, channels}}));
    if (problem_.rectifies) apply(CUDNN_POINTWISE_RELU_FWD, std::nullopt);
    return all;
  }

 private:
  Descriptor next_value() {
    const int left = steps_left_--;
    return tensor(left == 0 ? std::int64_t{Uid::result} : Uid::first_virtual + left, core_.result);
  }

  Descriptor tensor(std::int64_t uid, const Convolution::Layout& layout) const {
    const bool is_virtual = uid >= Uid::first_virtual;
    const cudnnDataType_t type = problem_.dtype == DType::f16 && !is_virtual ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
    return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.sizes)
        .set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, uid)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, std::int64_t{problem_.alignment})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .finalize();
  }

  Descriptor convolution(const Descriptor& to) const {
    Descriptor windows(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
    windows.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{2})
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, core_.padding)
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, core_.padding)
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, core_.dilations)
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, core_.strides)
        .finalize();
    if (core_.is_transposed) {
      return Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, to)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, tensor(Uid::weights, core_.weights))
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, tensor(Uid::x, core_.x))
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, windows)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_TYPE_FLOAT, 1.0F)
          .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, CUDNN_TYPE_FLOAT, 0.0F)
          .finalize();
    }
    return Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensor(Uid::x, core_.x))
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensor(Uid::weights, core_.weights))
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, to)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, windows)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1.0F)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.0F)
        .finalize();
  }

  static Descriptor pointwise(cudnnPointwiseMode_t mode, const Descriptor& from, const std::optional<Descriptor>& other,
                              const Descriptor& to) {
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
        .finalize();
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, from)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, to)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, 1.0F)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, 1.0F);
    if (other) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *other);
    return operation.finalize();
  }

  const Problem& problem_;
  const Convolution& core_;
  int steps_left_;
};

class ConvolutionRoutine final : public LibraryRoutine {
 public:
  explicit ConvolutionRoutine(Descriptor plan)
      : plan_(std::move(plan)),
        workspace_bytes_(plan_.get<std::int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1).at(0)) {
  }

  std::size_t workspace_bytes() const override { return workspace_bytes_; }

  void call(const Handles& handles, const Arguments& arguments) const override {
    std::vector<std::int64_t> uids;
    std::vector<const void*> addresses;
    const auto bind = [&](Uid uid, const void* address) {
      if (address == nullptr) return;
      uids.push_back(uid);
      addresses.push_back(address);
    };
    bind(Uid::x, arguments.x);
    bind(Uid::weights, arguments.weights);
    bind(Uid::result, arguments.result);
    bind(Uid::bias, arguments.bias);
    bind(Uid::residual, arguments.residual);
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, std::ssize(addresses),
             static_cast<const void*>(addresses.data()))
        .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, uids)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, arguments.workspace)
        .finalize();
    const std::scoped_lock lock(mutex_);
    check(cudnnBackendExecute(handles.cudnn, plan_.handle(), pack.handle()), "cudnnBackendExecute");
  }

 private:
  Descriptor plan_;
  std::size_t workspace_bytes_;
  mutable std::mutex mutex_;  ///< Not every engine's plan is safe for threads.
};

/// On f32, tensor cores mean TF32. The transforms of Winograd's method and of the FFT let one huge value or NaN spoil
/// results whose windows do not contain it.
bool is_accurate(const Descriptor& engine, const Problem& problem) {
  const bool needs_f32 = problem.dtype == DType::f32 && !problem.allows_tf32;
  const auto notes = engine.get<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
    return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION || note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
           note == CUDNN_NUMERICAL_NOTE_WINOGRAD || note == CUDNN_NUMERICAL_NOTE_FFT ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && needs_f32);
  });
}

bool needs_compiling(const Descriptor& engine) {
  const auto notes = engine.get<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                                            CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  return std::ranges::count(notes, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
}

/// The first engine in a heuristic's list that suits. A `choosy` caller takes none that would run a compiler while a
/// request waits, or that wants much memory.
std::shared_ptr<const Routine> choose(cudnnHandle_t handle, const Problem& problem, const Descriptor& graph,
                                      cudnnBackendHeurMode_t mode, bool choosy) {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristic.try_finalize()) return nullptr;
  const std::int64_t count = heuristic.count(CUDNN_ATTR_ENGINEHEUR_RESULTS);
  for (const Descriptor& config :
       heuristic.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
    const Descriptor engine = config.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    if (!is_accurate(engine, problem) || (choosy && needs_compiling(engine))) continue;
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config)
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle);
    if (!plan.try_finalize()) continue;
    auto routine = std::make_shared<ConvolutionRoutine>(plan);
    if (!choosy || routine->workspace_bytes() <= kModestWorkspace) return routine;
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<cudnnContext> open_cudnn(cudaStream_t stream) {
  cudnnHandle_t handle = nullptr;
  check(cudnnCreate(&handle), "cudnnCreate");
  std::shared_ptr<cudnnContext> owner(handle, cudnnDestroy);
  check(cudnnSetStream(handle, stream), "cudnnSetStream");
  return owner;
}

std::shared_ptr<const Routine> prepare_convolution(cudnnHandle_t handle, const Problem& problem) {
  const std::vector<Descriptor> operations = GraphWriter(problem).operations();
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations).set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  if (!graph.try_finalize()) return nullptr;
  std::shared_ptr<const Routine> routine = choose(handle, problem, graph, CUDNN_HEUR_MODE_A, true);
  // A good engine for the bare convolution, and a pass of ours, beat a poor fused one.
  if (operations.size() > 1) return routine;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    if (routine == nullptr) routine = choose(handle, problem, graph, mode, false);
  }
  return routine;
}

}  // namespace tercel::cuda
